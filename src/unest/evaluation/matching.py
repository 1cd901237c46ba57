"""Match the scans of two sets by the subject in their names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from unest.errors import InputError
from unest.scans.found import Found

ROLE = re.compile(
    r"(s|syn|synth|synthetic|pseudo)?(mri?|ct|cbct|pet|pt)|ctres|suv|t[12]w|flair|masks?|body|seg"
    r"|syn|synth|synthetic|pred|fake|real|ref|reference|gt"
)
"""Words that say what a file is, not whose it is."""
Key = tuple[str, ...]


def match(names: Sequence[str], others: Sequence[str], others_are: str) -> dict[str, str]:
    """Return the partner in `others` of each name that has one, and refuse where that is ambiguous.

    `STS_009/mr`, `STS_009`, `sct_STS-009` and `STS_009/anat/STS_009_ct` are all one subject.
    One scan goes with one scan whatever their names.
    """
    if len(names) == len(others) == 1:
        return {names[0]: others[0]}
    if set(names) <= set(others):
        return {name: name for name in names}
    keys, other_keys = [_key(name) for name in names], [_key(name) for name in others]
    mine = _by_key(names, _without_labels(keys, other_keys))
    theirs = _by_key(others, _without_labels(other_keys, keys))
    partners = {}
    for key in filter(theirs.__contains__, mine):
        if len(mine[key]) > 1 or len(theirs[key]) > 1:
            raise InputError(
                f"cannot tell which of the scans {listed(mine[key])} goes with which of the {others_are} "
                f"{listed(theirs[key])}; narrow each set to one scan a subject with a quoted glob"
            )
        partners[mine[key][0]] = theirs[key][0]
    return partners


def partners_of(scans: Sequence[Found], others: Sequence[Found], other_is: str) -> dict[str, Found]:
    """Return the partner of each scan that has one, by the scan's name."""
    by_name = {other.name: other for other in others}
    names = match([scan.name for scan in scans], list(by_name), f"{other_is}s")
    return {name: by_name[partner] for name, partner in names.items()}


def partners_of_all(scans: Sequence[Found], others: Sequence[Found], other_is: str) -> dict[str, Found]:
    """As `partners_of`, but refuse a scan that has none."""
    partners = partners_of(scans, others, other_is)
    if lonely := [scan.name for scan in scans if scan.name not in partners]:
        raise InputError(
            f"there is no {other_is} named like {listed(lonely)} among "
            f"{listed([str(other.path) for other in others], most=2)}; give each scan one, under its name"
        )
    return partners


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _key(name: str) -> Key:
    parts = [_words(part) for part in name.casefold().split("/")]
    # A file often repeats its folder's name.
    return tuple(
        word
        for index, part in enumerate(parts)
        if not any(f" {' '.join(part)} " in f" {' '.join(later)} " for later in parts[index + 1 :])
        for word in part
    )


def _words(part: str) -> list[str]:
    words = [word for word in re.findall(r"[^\W_]+", part) if not ROLE.fullmatch(word)]
    pieces = [piece for word in words for piece in _split_number(word)]
    return [piece for piece in pieces if not ROLE.fullmatch(piece)]


def _split_number(word: str) -> tuple[str, ...]:
    """`case7`, `case_7` and `case_007` read alike. `t1` stays whole: it may be a contrast or a visit."""
    if numbered := re.fullmatch(r"([^\W\d]{2,})?0*(\d+)", word):
        return tuple(piece for piece in numbered.groups() if piece)
    return (word,)


def _without_labels(keys: Sequence[Key], others: Sequence[Key]) -> list[Key]:
    """Drop the words that every name of this set has and none of the other's: they label the set."""
    labels = set.intersection(*map(set, keys)) - {word for key in others for word in key}
    if len(set(keys)) == 1:
        # A lone name shares everything with itself, the subject's number included.
        labels = {word for word in labels if re.fullmatch(r"\D+|t[12]", word)}
    return [tuple(word for word in key if word not in labels) for key in keys]


def _by_key(names: Sequence[str], keys: Sequence[Key]) -> dict[Key, list[str]]:
    grouped = defaultdict(list)
    for name, key in zip(names, keys, strict=True):
        grouped[key].append(name)
    return grouped
