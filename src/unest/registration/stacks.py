"""Between stacks of slices, in whatever plane, and the volumes that are registered."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from unest.prepare.plan import PLANES, Plan
from unest.registration.volume import Volume


def as_volume(features: Sequence[Tensor], slice_mm: float, plan: Plan) -> Volume:
    """Each feature is (slices, rows, columns), and the first is the body."""
    order, spacing = _foot_to_head_first(plan, len(features[0])), (slice_mm, plan.pixel_mm, plan.pixel_mm)
    return Volume(torch.stack([f.permute(order) for f in features]), tuple(spacing[axis] for axis in order))


def carried(values: Tensor, moving: Volume, points: Tensor, shape: Sequence[int], plan: Plan) -> Tensor:
    """Return the moving scan's stack `values` at `points`, as a stack of `shape`; NaN where it is unknown."""
    layers = [moving.features[0], values.permute(_foot_to_head_first(plan, len(values)))]
    found, known = Volume(torch.stack(layers), moving.spacing).at(points[None])
    order = _foot_to_head_first(plan, shape[0])
    found = torch.where(known > 0.5, found[:, 1], torch.nan).view([shape[axis] for axis in order])
    return found.permute(np.argsort(order).tolist())


def sigmas(mm: float, slice_mm: float, plan: Plan) -> list[float]:
    """Return a distance in slices, rows and columns."""
    return [mm / slice_mm, mm / plan.pixel_mm, mm / plan.pixel_mm]


def _foot_to_head_first(plan: Plan, slices: int) -> tuple[int, ...]:
    """Return a stack's axes in the order that axial slices have them. A single slice stays as it is."""
    normal = PLANES.index(plan.plane)
    world = (normal, *(axis for axis in (2, 1, 0) if axis != normal))
    return (0, 1, 2) if slices == 1 else tuple(world.index(axis) for axis in (2, 1, 0))
