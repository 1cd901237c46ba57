"""A scan as the networks see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unest.errors import InputError
from unest.modalities import AIR_HU
from unest.prepare.intensity import bright_level
from unest.prepare.morphology import bounding_box, grow
from unest.prepare.outline import outline
from unest.prepare.plan import Domain, Plan, Plane
from unest.prepare.stack import Layout, resize
from unest.scans.limits import MAX_VOXELS
from unest.scans.scan import Scan

SKIN_BLUR_PIXELS = 2
"""How far the skin's partial volume reaches beyond the outline."""
AIR_MARGIN = 24
"""Pixels around the body's box that a network sees. All else is air."""
WIDEST_SLICE = 4096
"""Pixels, after resampling. At 1 mm that is four metres, so more means a wrong spacing in the header."""


@dataclass(frozen=True)
class Slices:
    layout: Layout
    values: np.ndarray
    """(slices, rows, columns), float32."""
    body: np.ndarray
    level: float

    @property
    def box(self) -> tuple[slice, ...]:
        """The rows and columns that a network sees."""
        seen = np.asarray(self.body.any(0))
        return bounding_box(seen, AIR_MARGIN) if seen.any() else (slice(0, None), slice(0, None))

    def pixel_of(self, voxel: Sequence[int]) -> list[int]:
        """Return the slice, row and column that a voxel of the scan falls in."""
        layout = self.layout
        return _rescaled(
            layout.mirrored([voxel[axis] for axis in layout.axes]), layout.shape, self.values.shape
        )

    def voxel_of(self, pixel: Sequence[int]) -> list[int]:
        place = self.layout.mirrored(_rescaled(pixel, self.values.shape, self.layout.shape))
        return [place[self.layout.axes.index(axis)] for axis in range(3)]


def _rescaled(place: Sequence[int], before: Sequence[int], after: Sequence[int]) -> list[int]:
    return [int((index + 0.5) * new / old) for index, old, new in zip(place, before, after, strict=True)]


def measure(scan: Scan, plane: Plane, pixel_mm: float) -> Slices:
    """Return the scan's slices at this pixel size, still in real units."""
    layout = Layout.of(scan, plane)
    size = layout.size_at(pixel_mm)
    if max(size) > WIDEST_SLICE or layout.shape[0] * size[0] * size[1] > MAX_VOXELS:
        raise InputError(
            f"{scan.path or 'the scan'} would be {size[1]} × {size[0]} × {layout.shape[0]} voxels at "
            f"{pixel_mm:.2g} mm, past the limit of {WIDEST_SLICE} a side and {MAX_VOXELS:,} in all; "
            "check the spacing in its header, or crop it"
        )
    values = resize(layout.view(scan.voxels), size)
    body = outline(values, scan.unit, pixel_mm)
    return Slices(layout, values, body, bright_level(values, body))


def prepare(scan: Scan, plan: Plan, domain: Domain) -> Slices:
    """Return the scan's slices in the networks' range."""
    slices = measure(scan, plan.plane, plan.pixel_mm)
    if domain.unit == "HU":
        np.maximum(slices.values, AIR_HU, out=slices.values)
    domain.intensity.normalise(slices.values, slices.level)
    if domain.modality == "ct":  # only CT shows the couch
        slices.values[~grow(slices.body, SKIN_BLUR_PIXELS)] = -1
    return slices
