"""Checks that look at every slice of a translation, on a coarse grid, and say where it is wrong.

They use the input's own values and the output's own outline, never the mask that prepared the input.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from unest.checks import Check
from unest.prepare.morphology import depth_mm, fill_holes, grow, shrink
from unest.prepare.plan import Domain, Plan
from unest.prepare.resizing import resize

COARSE_MM = 3.0
AIR_HU, DENSE_BONE_HU = -500, 500
TISSUE_SIGNAL, NO_SIGNAL_BELOW = 0.3, 0.1
"""A scan's bright level is 1.33. Ghosts reach a fifth of that."""
ABOVE_NOISE = 3
MOST_LOST = 0.01
NARROWEST_WAIST = 0.6
FACE_PIXELS, FLAT = np.array([2, 5, 8]), 0.8
"""A face is flat if its first section, so deep, has this share of the area of the deeper ones."""
THICKEST_MM = 60.0
NO_SIGNAL = "a region without signal"
THICKER, THICKER_MM = 1.2, 6.0

SliceNames = Callable[[Sequence[int]], str]
"""Names some slices as the user's file counts them."""
Finding = tuple[Check, np.ndarray | None]
"""A check, and for a failure the region at fault, on the coarse grid."""


@dataclass(frozen=True)
class Coarse:
    """A stack in the networks' range, at about `COARSE_MM`."""

    values: np.ndarray
    domain: Domain
    pixel_mm: float

    @classmethod
    def of(cls, stack: np.ndarray, domain: Domain, plan: Plan) -> "Coarse":
        pixel_mm = max(COARSE_MM, plan.pixel_mm)
        size = tuple(max(1, round(count * plan.pixel_mm / pixel_mm)) for count in stack.shape[1:])
        return cls(resize(stack, size), domain, pixel_mm)

    @cached_property
    def filled(self) -> np.ndarray:
        """Where it is not air."""
        is_hu = self.domain.unit == "HU"
        return self.values > (self.domain.intensity.at(AIR_HU) if is_hu else NO_SIGNAL_BELOW - 1)

    @cached_property
    def body(self) -> np.ndarray:
        return fill_holes(self.filled)

    @cached_property
    def depths(self) -> dict[str, np.ndarray]:
        """How far each pixel lies inside a region that gives no signal on MR."""
        if self.domain.unit != "HU":
            return {NO_SIGNAL: depth_mm(self.body & ~self.filled, self.pixel_mm, THICKEST_MM)}
        air, bone = self.body & ~self.filled, self.values > self.domain.intensity.at(DENSE_BONE_HU)
        masks = {"air": air, "air or dense bone": air | bone | (grow(air, 1) & grow(bone, 1))}
        return {name: depth_mm(mask, self.pixel_mm, THICKEST_MM) for name, mask in masks.items()}


def thickest(real: Sequence[Coarse]) -> dict[str, float]:
    """Return half the width of the widest such regions in real scans."""
    return {name: max(float(scan.depths[name].max()) for scan in real) for name in real[0].depths}


def signal_check(source: Coarse, made: Coarse, named: SliceNames) -> Finding:
    name, air = "Tissue kept", source.values[~made.filled] + 1
    least = max(TISSUE_SIGNAL, ABOVE_NOISE * float(np.percentile(air, 25)) if air.size else 0)
    tissue = source.filled if source.domain.unit == "HU" else source.values + 1 > least
    # Wider than the blur of an outline.
    lost = grow(shrink(tissue & ~made.filled, 1), 1)
    if lost.sum() <= MOST_LOST * tissue.sum():
        return Check(name, True, "the output has tissue wherever the input has signal"), None
    return Check(
        name,
        False,
        f"{lost.sum() / tissue.sum():.0%} of the input's signal became air, in {named(_worst(lost))}; "
        "look for artefacts there, or for anatomy that the training scans lack",
    ), lost


def outline_check(made: Coarse, named: SliceNames) -> Finding:
    """A body narrows at a neck, but not from one slice to the next."""
    name, areas = "Outline unbroken", made.body.sum((1, 2))
    before, after = np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]
    narrow = (areas < NARROWEST_WAIST * np.minimum(before, after)) & (
        np.minimum(before, after) > 0.2 * areas.max()
    )
    sudden = np.minimum(areas[1:], areas[:-1]) < NARROWEST_WAIST * np.maximum(areas[1:], areas[:-1])
    if not (sudden & (narrow[1:] | narrow[:-1])).any():
        return Check(name, True, "the output's body runs on from slice to slice"), None
    return Check(
        name,
        False,
        f"the output's body breaks off in {named(np.flatnonzero(narrow).tolist())}; "
        "look for blank or dark slices there",
    ), narrow[:, None, None] & made.body.any(0)


def band_check(source: Coarse, named: SliceNames) -> Finding:
    """A band without signal opens onto the air, so it is no void inside the body."""
    name = "No blank band"
    band = _band(source.filled) | _band(source.filled.swapaxes(1, 2)).swapaxes(1, 2)
    if not band.any():
        return Check(name, True, "no straight band without signal crosses the input"), None
    return Check(
        name,
        False,
        f"a straight band without signal crosses the body in {named(_worst(band))}; "
        "look for a saturation band or blank lines there",
    ), band


def _band(tissue: np.ndarray) -> np.ndarray:
    """Return empty rows between two wide, flat faces. Two limbs face each other with round sides."""
    band, areas = np.zeros_like(tissue), np.pad(tissue.sum((0, 2)), FACE_PIXELS[-1])
    for (gap,) in ndimage.find_objects(ndimage.label(areas < 0.1 * areas.max())[0])[1:-1]:
        face, *deeper = areas[np.transpose([gap.start - FACE_PIXELS, gap.stop - 1 + FACE_PIXELS])]
        if (face > FLAT * np.max(deeper, axis=0)).all() and np.min(deeper) > areas.max() / 3:
            band[:, gap.start - FACE_PIXELS[-1] : gap.stop - FACE_PIXELS[-1]] = tissue.any(1, keepdims=True)
    return band


def void_check(name: str, scan: Coarse, real: Mapping[str, float], named: SliceNames) -> Finding:
    for kind, depth in scan.depths.items():
        if (cores := depth > THICKER * real[kind] + THICKER_MM).any():
            return Check(
                name,
                False,
                f"there is {kind} {2 * depth.max():.0f} mm wide inside the body, "
                f"in {named(_worst(cores))}, where real training scans have {2 * real[kind]:.0f} mm at most; "
                "look for an implant, a loss of signal or another anatomy there",
            ), (depth > 0) & grow(cores, round(float(depth.max()) / scan.pixel_mm) + 1)
    return Check(name, True, f"there is no {kind.removeprefix('a ')} much wider than in real scans"), None


def _worst(region: np.ndarray) -> list[int]:
    areas = region.sum((1, 2))
    return np.flatnonzero(areas > 0.25 * areas.max()).tolist()
