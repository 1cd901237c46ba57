"""Turn two sets of scans into a plan and a store of slices for each side."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from unest.errors import InputError
from unest.prepare.appearance import DEEPEST_MM, FEWEST_SLICES, MARGIN, Appearance, Traits, traits_of
from unest.prepare.bone import covered, ct_layers
from unest.prepare.channels import channel_traits, typical_channels
from unest.prepare.content import looks_like_labels, misfit, unwrapped
from unest.prepare.morphology import depth_mm
from unest.prepare.plan import Domain, Plan, Plane
from unest.prepare.planning import Fingerprint, draw_plan
from unest.prepare.slices import Slices, prepare
from unest.prepare.slicewise import WORKERS
from unest.prepare.store import FILE_NAMES, Cohort, Side, StoredScan, append
from unest.prepare.subsets import some_of
from unest.scans.found import Found
from unest.scans.scan import Scan

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
MaskOf = Callable[[Found, Scan, Slices], np.ndarray]
"""Returns a mask, shaped like the slices, to store beside them."""
Channels = Mapping[str, Sequence[Found]]
"""Each source scan's further images, by its name."""


class _Prepared(NamedTuple):
    scan: StoredScan
    traits: list[Traits]
    """Of the whole, and of its parts."""
    channels: list[Traits]
    pixel_mm: float


SCANS_FOR_THE_PLAN = 12
PARTS = 4
RIM_TRAIT, CLEAR_RIM = "typical tissue of the rim", 0.3


def prepare_cohort(
    sets: Sequence[Sequence[Found]],
    folder: Path,
    *,
    channels: Channels = {},  # noqa: B006
    plan: Plan | None = None,
    plane: Plane | None = None,
    pixel_mm: float | None = None,
    field_pixels: int | None = None,
    mask_of: MaskOf | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Cohort:
    """Prepare the source's and the target's scans into `folder`, by `plan` or by one drawn from them."""
    if plan is None:
        source, target = (
            list(
                _in_parallel(
                    lambda found: Fingerprint.of(read_checked(found)), some_of(scans, SCANS_FOR_THE_PLAN)
                )
            )
            for scans in sets
        )
        plan = draw_plan(source, target, plane, pixel_mm, field_pixels)
    done, total = count(1), sum(map(len, sets))
    first, second = (
        _prepare_side(
            scans,
            domain,
            partial(_layers, plan=plan, domain=domain, mask_of=mask_of, channels=own),
            folder / name,
            lambda: on_progress(next(done) / total),
        )
        for scans, domain, name, own in zip(sets, plan.domains, FILE_NAMES, (channels, {}), strict=True)
    )
    return Cohort(plan=plan, sides=(first, second))


def _prepare_side(
    scans: Sequence[Found],
    domain: Domain,
    layers_of: Callable[[Found], _Prepared | None],
    path: Path,
    on_scan: Callable[[], None],
) -> Side:
    entries, traits, of_channels, coarsest = [], {}, {}, 0.0
    for found, prepared in zip(scans, _in_parallel(layers_of, scans), strict=True):
        if prepared:
            stored, traits[found.name], of_channels[found.name], pixel_mm = prepared
            coarsest = max(coarsest, pixel_mm)
            entries.append(append(path, stored, found.name))
        elif not domain.is_picture:  # a volume's first and last pictures are often empty
            raise InputError(f"no body was found in {found.path}; check its unit, or leave it out")
        on_scan()
    if not entries:
        raise InputError(f"{scans[0].path} and the other pictures of its set are blank; export them again")
    if not domain.is_picture:
        _point_out_strangers({name: parts[0] for name, parts in traits.items()}, domain)
    # A few scans show only part of what people look like.
    margin = MARGIN[domain.unit] * (1 + 2 / len(entries))
    return Side(
        entries=entries,
        appearance=Appearance.of([part for parts in traits.values() for part in parts], margin),
        coarsest_pixel_mm=coarsest,
        channels=typical_channels(of_channels),
    )


def _point_out_strangers(traits: dict[str, Traits], domain: Domain) -> None:
    rims = np.array([own.get(RIM_TRAIT, 0) for own in traits.values()])
    if domain.modality == "mr" and min(np.mean(rims > CLEAR_RIM), np.mean(rims < -CLEAR_RIM)) > 0.15:
        bright, dark = (list(traits)[index] for index in (rims.argmax(), rims.argmin()))
        logger.warning(
            "the MR scans look like two contrasts, and a model learns one: under the skin, %s and others are "
            "bright, but %s and others are dark",
            bright,
            dark,
        )
    usual = Appearance.of(list(traits.values()), 2 * MARGIN[domain.unit], trim=15)
    for name, own in traits.items():
        if oddity := usual.oddity(own):
            logger.warning("%s is unlike its set, and may be another contrast or anatomy: %s", name, oddity)


def _layers(
    found: Found, plan: Plan, domain: Domain, mask_of: MaskOf | None, channels: Channels
) -> _Prepared | None:
    scan, *others = map(read_checked, (found, *channels.get(found.name, ())))
    for own in (scan, *others):
        if own.unit != domain.unit:
            raise InputError(
                f"{own.path} is in {own.unit} units, but the rest of its set is in {domain.unit}; "
                "a model never mixes the two, so leave it out"
            )
    slices = prepare(scan, plan, domain, others)
    filled = np.flatnonzero(slices.body.any((1, 2)))
    if not filled.size:
        return None
    box = (slice(filled[0], filled[-1] + 1), *slices.box)
    values, body = slices.values[box], slices.body[box]
    if domain.is_picture and domain.modality == "ct":
        body = covered(values, body)
    layers = {"depth": depth_mm(body, plan.pixel_mm, DEEPEST_MM)}
    if domain.unit == "HU":
        layers |= ct_layers(values, domain.intensity, plan.pixel_mm)
    if mask_of:
        layers["mask"] = mask_of(found, scan, slices)[box]
    return _Prepared(
        StoredScan(
            {"image": slices.channels[box[0], :, *box[1:]].astype(np.float16)}
            | {name: layer[:, None].astype(np.float16) for name, layer in layers.items()},
            slices.slice_mm,
        ),
        [traits_of(values[part], body[part], plan.pixel_mm) for part in _whole_and_parts(len(body))],
        channel_traits(slices, plan.pixel_mm),
        max(slices.layout.spacing[1:]),
    )


def _whole_and_parts(slices: int) -> list[slice]:
    """A later scan may cover only a part of what the training scans do, and a neck is unlike a crown."""
    length = slices // PARTS
    return [
        slice(None),
        *(slice(n * length, (n + 1) * length) for n in range(PARTS) if length >= FEWEST_SLICES),
    ]


def read_checked(found: Found) -> Scan:
    scan = unwrapped(found.read())
    if looks_like_labels(scan):
        raise InputError(f"{found.path} holds labels, not a scan; give a folder or a glob without the masks")
    if problem := misfit(scan):
        raise InputError(f"{found.path} was given as {str(scan.modality).upper()}, but it {problem}")
    return scan


def _in_parallel(work: Callable[[Found], Result], scans: Sequence[Found]) -> Iterator[Result]:
    """Yield results in order, with few scans in memory. Decompression and NumPy release the GIL."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending = [pool.submit(work, found) for found in scans[:WORKERS]]
        for found in scans[WORKERS:]:
            result = pending.pop(0).result()
            pending.append(pool.submit(work, found))
            yield result
        yield from (future.result() for future in pending)
