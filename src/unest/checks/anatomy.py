"""Does a translation have the anatomy on which other people's scans agree, once registered to it?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unest.checks import Check
from unest.modalities import AIR_HU, SPONGY_BONE_ABOVE_HU
from unest.prepare.morphology import grow
from unest.prepare.plan import Domain

NAME = "Anatomy"
NEAR_MM, SKIN_MM = 3.0, 6.0
LEAST_FOUND = {"bone": 0.7, "inner air": 0.5}
MOST_MISPLACED = 0.15
LEAST_EVIDENCE = 0.002
"""The share of the body that most atlases must agree to be bone, or air, before it is asked for."""
MOST_OF_A_CONSTANTS_ERROR = 0.8


@dataclass(frozen=True)
class Registered:
    made: np.ndarray
    votes: np.ndarray
    """(atlases, slices, rows, columns), NaN where an atlas has nothing."""
    depth: np.ndarray

    @cached_property
    def known(self) -> np.ndarray:
        return (np.isfinite(self.votes).sum(0) > 1) & (self.depth > 0)


def anatomy_check(scans: Sequence[Registered], end: Domain, pixel_mm: float) -> Check:
    if sum(scan.known.sum() for scan in scans) < 0.2 * sum((scan.depth > 0).sum() for scan in scans):
        return Check(NAME, False, "the two sets do not seem to show the same part of the body")
    return _tissue_check(scans, end, pixel_mm) if end.unit == "HU" else _error_check(scans)


def _tissue_check(scans: Sequence[Registered], end: Domain, pixel_mm: float) -> Check:
    near, passed, parts = max(1, round(NEAR_MM / pixel_mm)), True, []
    bone, air = end.intensity.at(SPONGY_BONE_ABOVE_HU), end.intensity.at(0.4 * AIR_HU)
    for tissue, is_tissue in {"bone": lambda v: v > bone, "inner air": lambda v: v < air}.items():
        counts = np.zeros(5)
        for scan in scans:
            inside, made, votes = (
                scan.known & (scan.depth > SKIN_MM),
                is_tissue(scan.made),
                is_tissue(scan.votes),
            )
            agreed = inside & (2 * votes.sum(0) > np.isfinite(scan.votes).sum(0))
            misplaced = inside & made & ~grow(votes.any(0), near)
            counts += [m.sum() for m in (inside, agreed, agreed & grow(made, near), inside & made, misplaced)]
        body, expected, found, own, wrong = counts
        if expected > LEAST_EVIDENCE * body:
            passed &= bool(found > LEAST_FOUND[tissue] * expected)
            parts.append(f"it has {found / expected:.0%} of the {tissue} that most of them have")
        if own > LEAST_EVIDENCE * body and tissue == "bone":  # gas lies elsewhere in every bowel
            passed &= bool(wrong < MOST_MISPLACED * own)
            parts.append(f"{wrong / own:.0%} of its bone lies where none has any")
    found_text = "; ".join(parts) or "neither has bone or inner air to speak of"
    return Check(NAME, bool(passed), f"against other people's CTs, registered to the output: {found_text}")


def _error_check(scans: Sequence[Registered]) -> Check:
    made = np.concatenate([scan.made[scan.known] for scan in scans])
    usual = np.concatenate([np.nanmedian(scan.votes[:, scan.known], axis=0) for scan in scans])
    ratio = np.abs(made - usual).mean() / max(np.abs(np.median(usual) - usual).mean(), 1e-6)
    return Check(
        NAME,
        bool(ratio < MOST_OF_A_CONSTANTS_ERROR),
        f"against other people's scans, registered to it, the output has {ratio:.2f} of a constant's error",
    )
