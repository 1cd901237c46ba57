"""Bend an affinely aligned scan onto the fixed one, by smooth displacements on ever finer grids."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unest.registration.affine import Affine
from unest.registration.volume import Volume, filtered, gaussians, transformed


class Bending(NamedTuple):
    levels: tuple[tuple[int, int], ...]
    """For each: voxels across the body, and voxels between two control points."""
    stiffness: float


BETWEEN_PEOPLE = Bending(((29, 4), (53, 3)), 0.3)
"""A more supple registration copies the faults of the scan that it is fitted to."""
WITHIN_A_PERSON = Bending(((20, 4), (36, 3), (64, 4)), 0.1)
"""The same tissues, in another pose."""
STEPS, RATE = 30, 0.33
"""The rate is in voxels a step."""
TURNS = 4
"""Each step looks at one in so many voxels."""
CONTROL_SIGMAS = (0.6, 0.6, 0.6)


def deformed_points(
    fixed: Volume, moving: Volume, affine: Affine, bending: Bending = BETWEEN_PEOPLE
) -> Tensor:
    """Return the point of `moving` that goes with each voxel of `fixed`, as (voxels, 3)."""
    controls: list[Tensor] = []

    def placed(grid: Volume) -> Tensor:
        return affine(grid.points()) + sum(
            filtered(c, CONTROL_SIGMAS, grid.shape).flatten(1).T for c in controls
        )

    for across, apart in bending.levels:
        mm = max(fixed.body_size / across, min(fixed.spacing))
        grid = fixed.coarsened(mm)
        controls.append(_fitted(grid, moving.coarsened(mm), placed(grid), mm, apart * mm, bending.stiffness))
    return placed(fixed)


@torch.enable_grad()
def _fitted(
    fixed: Volume, moving: Volume, start: Tensor, mm: float, control_mm: float, stiffness: float
) -> Tensor:
    """Return the displacement of each control point from `start`, as (3, slices, rows, columns)."""
    shape = np.ceil(fixed.extent / control_mm).astype(int).tolist()
    controls = start.new_zeros(3, *shape, requires_grad=True)
    spreading, near = gaussians(shape, CONTROL_SIGMAS, fixed.shape, start.device), fixed.near_body()
    parts = [near[first::TURNS].contiguous() for first in range(TURNS)]
    samples = cycle([(part, start[part], fixed.features.flatten(1)[:, part]) for part in parts])
    optimiser = torch.optim.Adam([controls], betas=(0.8, 0.95))
    for step, (part, before, wanted) in zip(range(STEPS), samples, strict=False):
        moved = before + transformed(controls, spreading).flatten(1).index_select(1, part).T
        strain = sum(controls.diff(dim=axis).square().sum() for axis in (1, 2, 3)) / controls[0].numel()
        optimiser.param_groups[0]["lr"] = RATE * mm * min(1, 2 * (1 - step / STEPS))
        optimiser.zero_grad()
        (moving.mismatch(moved[None], wanted) + stiffness * strain / control_mm**2).backward()
        optimiser.step()
    return controls.detach()
