"""A scan as a stack of slices in the model's plane and pixel size, and the way back to its own grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from nibabel.orientations import io_orientation
from scipy.sparse import csr_array

from unest.prepare.plan import PLANES, Plane
from unest.scans.scan import Scan

SPACING_TOLERANCE = 0.08
"""Pixels this close to the model's are used as they are: resampling would blur more than it mends."""


@dataclass(frozen=True)
class Layout:
    """How a scan's axes become (slice, row, column), whatever order the file stored them in."""

    axes: tuple[int, ...]
    flipped: tuple[int, ...]
    shape: tuple[int, ...]
    spacing: tuple[float, ...]

    @classmethod
    def of(cls, scan: Scan, plane: Plane) -> "Layout":
        world_axis, direction = io_orientation(scan.affine).T.astype(int)
        normal = PLANES.index(plane)
        if scan.voxels.shape.count(1) == 1:  # a single slice has only its own plane
            normal = world_axis[scan.voxels.shape.index(1)]
        order = (normal, *(axis for axis in (2, 1, 0) if axis != normal))
        axes = tuple(world_axis.tolist().index(axis) for axis in order)
        return cls(
            axes,
            flipped=tuple(place for place, axis in enumerate(axes) if direction[axis] > 0 and place > 0)
            + ((0,) if direction[axes[0]] < 0 else ()),
            shape=tuple(scan.voxels.shape[axis] for axis in axes),
            spacing=tuple(float(scan.spacing[axis]) for axis in axes),
        )

    def view(self, voxels: np.ndarray) -> np.ndarray:
        """Return the scan's voxels as slices, without a copy: writing to the view fills the scan."""
        return np.flip(voxels.transpose(self.axes), self.flipped)

    def mirrored(self, place: Sequence[int]) -> list[int]:
        """Count a slice, row and column from the other end of each axis that is flipped."""
        return [self.shape[n] - 1 - index if n in self.flipped else index for n, index in enumerate(place)]

    def size_at(self, pixel_mm: float) -> tuple[int, int]:
        rows, columns = (
            count if abs(mm / pixel_mm - 1) <= SPACING_TOLERANCE else max(1, round(count * mm / pixel_mm))
            for count, mm in zip(self.shape[1:], self.spacing[1:], strict=True)
        )
        return rows, columns


def resize(slices: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Return a copy with each slice resampled linearly over the same extent, averaging where pixels merge."""
    if slices.shape[1:] == size:
        return np.array(slices, dtype=np.float32, order="C")
    rows, columns = _weights(slices.shape[1], size[0]), _weights(slices.shape[2], size[1])
    resized = np.empty((len(slices), *size), np.float32)
    for pixels, out in zip(slices, resized, strict=True):
        out[:] = (columns @ (rows @ np.ascontiguousarray(pixels, dtype=np.float32)).T).T
    return resized


@lru_cache(maxsize=8)
def _weights(before: int, after: int) -> csr_array:
    step = before / after
    distance = np.abs((np.arange(after)[:, None] + 0.5) * step - 0.5 - np.arange(before))
    weights = np.clip((max(step, 1) + 1) / 2 - distance, 0, 1)
    return csr_array(weights / weights.sum(1, keepdims=True), dtype=np.float32)
