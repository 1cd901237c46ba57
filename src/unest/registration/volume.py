"""Features of a scan on a regular grid, and how well two of them match."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

PARTS = 8
ROUNDING = 0.15
"""Smaller differences of features count by their square, and larger ones, which may be real, linearly."""


@dataclass(frozen=True, eq=False)
class Volume:
    """A point is in mm from the volume's middle, along its three axes. The first runs from foot to head."""

    features: Tensor
    """(channels, slices, rows, columns). The first channel is 1 in the body and 0 outside."""
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.features.shape[1:])

    @property
    def extent(self) -> np.ndarray:
        return np.multiply(self.shape, self.spacing)

    @property
    def body_size(self) -> float:
        """The side of a cube as large as the body. For a single slice, that of a square."""
        sides = self.extent[np.array(self.shape) > 1]
        return float((float(self.features[0].mean()) * sides.prod()) ** (1 / max(1, len(sides))))

    def coarsened(self, mm: float) -> "Volume":
        """Return the features, blurred, on a grid that is no finer than `mm` nor than their own."""
        shape = np.minimum(self.shape, np.ceil(self.extent / mm)).astype(int).tolist()
        features = filtered(self.features, [mm / 2 / own for own in self.spacing], shape)
        return Volume(features, tuple((self.extent / shape).tolist()))

    def points(self) -> Tensor:
        """Return each voxel's middle, as (voxels, 3)."""
        axes = (
            (torch.arange(count, device=self.features.device) + (1 - count) / 2) * mm
            for count, mm in zip(self.shape, self.spacing, strict=True)
        )
        return torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).flatten(0, 2)

    def near_body(self) -> Tensor:
        """Return the numbers of the voxels in the body or beside it."""
        near = filtered(self.features[0], (1, 1, 1)) > 0.05 * self.features[0].max()
        return near.flatten().nonzero()[:, 0]

    def at(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features at (batch, points, 3) as (batch, channels, points), and whether they are known.

        They are not known where the body goes on beyond the field of view.
        """
        grid = points * points.new_tensor(np.where(np.array(self.shape) > 1, 2 / self.extent, 0))
        # On a CPU, grid_sample gives each thread its own examples, so a lone one is split.
        parts = PARTS if len(points) == 1 else len(points)
        split = F.pad(grid.flip(-1), (0, 0, 0, -points.shape[1] % PARTS)).view(parts, 1, 1, -1, 3)
        found = F.grid_sample(self.features.expand(parts, -1, -1, -1, -1), split, "bilinear", "border", False)
        found = found.transpose(0, 1).reshape(len(self.features), len(points), -1).transpose(0, 1)
        found = found[..., : points.shape[1]]
        beyond = ((grid.detach().abs().amax(-1) - 1) * 30).clamp_(0, 1)
        return found, 1 - beyond * (2 * found[:, 0].detach()).clamp_(max=1)

    def mismatch(self, points: Tensor, wanted: Tensor) -> Tensor:
        """Return, for each of (batch, points, 3), how far the features there are from (channels, points)."""
        found, known = self.at(points)
        distance = ((found - wanted).square().sum(1) + ROUNDING**2).sqrt() - ROUNDING
        # A sliver of overlap can match well by chance.
        overlap = known.mean(1).clamp(min=0.01)
        return ((distance * known).sum(1) + 1) / (known.sum(1) + 1) / overlap


def filtered(values: Tensor, sigmas: Sequence[float], shape: Sequence[int] | None = None) -> Tensor:
    """Blur the last three axes by Gaussians, in voxels, and resample them over the same extent to `shape`."""
    before = values.shape[-3:]
    return transformed(values, gaussians(before, sigmas, shape or before, values.device))


def filtered_within(values: Tensor, weights: Tensor, sigmas: Sequence[float]) -> Tensor:
    """Return the weighted mean around each voxel."""
    return filtered(values * weights, sigmas) / filtered(weights.float(), sigmas).clamp(min=1e-3)


def gaussians(
    before: Sequence[int], sigmas: Sequence[float], after: Sequence[int], device: torch.device
) -> list[Tensor]:
    matrices = []
    for old, sigma, new in zip(before, sigmas, after, strict=True):
        offsets = (torch.arange(new)[:, None] + 0.5) * old / new - 0.5 - torch.arange(old)
        # The floor on the exponent avoids denormal numbers, which are very slow on a CPU.
        matrices.append((-0.5 * (offsets / max(sigma, 0.2)) ** 2).clamp(min=-20).softmax(1).to(device))
    return matrices


def transformed(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply each of the last three axes by its matrix."""
    in_plane = matrices[1] @ (values @ matrices[2].T)
    return (matrices[0] @ in_plane.flatten(-2)).unflatten(-1, in_plane.shape[-2:])
