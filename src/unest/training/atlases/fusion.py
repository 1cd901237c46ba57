"""One target from a teacher's translation and the atlases' votes. Each counts where it is reliable.

Where the atlases of different people show the same structures, anatomy repeats and has been found, so their
median is the target. Where they show different ones, as in the bowel or between a knee and a thigh, the
teacher stays.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from unest.modalities import BONE_ABOVE_HU
from unest.registration.stacks import sigmas
from unest.registration.volume import filtered, filtered_within
from unest.training.atlases.targets import Target, within_body
from unest.training.data.sampling import SKIN_MM
from unest.training.simulation.contrast import Roles, rise

NEAR_MM, WIDE_MM = 6.0, 12.0
TRUSTED = (0.5, 0.65)
"""The agreement at which the median starts to count, and at which it alone does."""
PLAUSIBLE = (0.3, 0.45)
"""The same for holding the teacher to the range of the votes, in a wider neighbourhood."""
BONE_HU, AIR_HU = (80, 160), (-130, -250)
WALL_MM = 12.0
FEWEST_BONE_VOXELS = 500
EXPECTED, FOUND = (0.1, 0.2), (0.5, 0.25)
"""A bone is missing where most atlases have this share of bone around, and the teacher this part of it."""
MISSING_WEIGHT = 2
"""Such a bone is placed only roughly, so without more weight a network would leave it out."""
DISPUTED, LEAST_WEIGHT = (0.12, 0.05), 0.02
"""A slice counts hardly, and fully, where these shares of its body are in dispute."""
DETAIL_KEPT = 0.75
"""The teacher sees a bone's own layers, which no other person's bone has."""


def taught(early: Tensor, latest: Tensor, depth: Tensor, roles: Roles) -> Tensor:
    """Return the teacher's translation, from that of the model after its warm start and that of today's."""
    mean = (early + latest) / 2
    if not roles.tells_air_from_bone:
        return mean
    # Atlases and blur wear a sinus down a little with every turn.
    return mean.lerp(early, _air(early, roles) * (depth > SKIN_MM))


def fused(teacher: Tensor, votes: Tensor, depth: Tensor, slice_mm: float, roles: Roles) -> Target:
    """`votes` has a stack like the teacher's for each atlas, with NaN where it has nothing."""
    lowest, below, above, highest = _ranked(votes, teacher)
    near, wide = (sigmas(mm, slice_mm, roles.plan) for mm in (NEAR_MM, WIDE_MM))
    held = teacher.clamp(lowest, highest)
    target = teacher.lerp(held, rise(agreement(votes, depth > 0, wide), *PLAUSIBLE))
    trust = rise(agreement(votes, depth > 0, near), *TRUSTED)
    target = target.lerp((below + above) / 2, trust)
    trusted = float(trust[depth > 0].mean())
    if not roles.tells_air_from_bone:
        return Target(within_body(target, teacher, depth), torch.ones_like(target), trusted)
    bone, air = (partial(share, roles=roles) for share in (_bone, _air))
    taught_bone, taught_air, held_air = bone(teacher), air(teacher), air(held)

    # Sinuses vary so much that one atlas with air there bears the teacher out.
    target = target.lerp(held, held_air)
    # The atlases were fitted to the scan's own outline, which a teacher loses where the wall is dim.
    target = target.lerp(held, (depth < WALL_MM) * torch.maximum(taught_air, air(highest)))
    # They cannot be fitted to a bone that the translation lacks, so they only agree that one lies nearby.
    around = filtered(bone(votes).nan_to_num(), near).where(votes.isfinite(), torch.nan)
    expected = _ranked(around, 0 * teacher)[1]
    found = torch.maximum(filtered(taught_bone, near), filtered(taught_bone, wide))
    missing = rise(expected, *EXPECTED) * rise(found / expected.clamp(min=0.01), *FOUND) * (1 - held_air)
    target = target.lerp(above, missing)

    both, detail = bone(torch.minimum(teacher, target)), teacher - target
    detail = detail - filtered_within(detail, both, near)
    target = target + DETAIL_KEPT * both * detail
    target = target.lerp(_as_dense_as(target, votes, trust > 0.5, roles.hu(BONE_ABOVE_HU) - 1), trust)
    # Fat and muscle show in the scan itself, and lie differently in everyone.
    target = teacher.lerp(target, torch.maximum(taught_bone + taught_air, bone(target) + air(target)))
    # An outline may lack the wall beside dark lungs, and a femur can be bent onto a lung.
    lacking = (1 - taught_air) * ((depth == 0) & ((depth > 0).float().mean(0) > 0.5))
    disputed = (lacking + taught_air * bone(target)).sum((1, 2), keepdim=True)
    weight = rise(disputed / (depth > 0).sum((1, 2), keepdim=True).clamp(min=1), *DISPUTED)
    weight = weight.clamp(min=LEAST_WEIGHT)
    target = within_body(target, teacher, depth)
    return Target(target, weight * (1 + MISSING_WEIGHT * missing * bone(target)), trusted)


def _bone(values: Tensor, roles: Roles) -> Tensor:
    return rise(values + 1, *map(roles.hu, BONE_HU))


def _air(values: Tensor, roles: Roles) -> Tensor:
    return rise(values + 1, *map(roles.hu, AIR_HU))


def _as_dense_as(target: Tensor, votes: Tensor, where: Tensor, least: float) -> Tensor:
    """Give the target's bone the votes' densities, whose peaks a median of imperfect fits wears down."""
    own, real = (values[where & (values > least)].cpu().numpy() for values in (target, votes))
    if min(own.size, real.size) < FEWEST_BONE_VOXELS:
        return target
    before, after = (np.quantile(values, np.linspace(0, 0.99, 12)) for values in (own, real))
    added = np.interp(target.cpu().numpy(), before, (after - before).clip(min=0), left=0)
    return target + target.new_tensor(added)


def _ranked(votes: Tensor, otherwise: Tensor) -> list[Tensor]:
    """Return the lowest vote, the two middle ones and the highest. A lone vote is no evidence."""
    count = votes.isfinite().sum(0, keepdim=True)
    ordered, last = votes.nan_to_num(torch.inf).sort(0).values, (count - 1).clamp(min=0)
    return [
        torch.where(count > 1, ordered.gather(0, place), otherwise)[0]
        for place in (0 * last, last // 2, (last + 1) // 2, last)
    ]


def agreement(votes: Tensor, body: Tensor, reach: list[float]) -> Tensor:
    """Return the share of the votes' variance around each voxel that they have in common.

    It is their intraclass correlation: 1 where all show the same, and 0 where they are unrelated.
    """
    count, mean = votes.isfinite().sum(0), votes.nanmean(0).nan_to_num()
    variance = (votes - mean).square().nansum(0) / (count - 1).clamp(min=1)
    weight = (body & (count > 1)).float()
    sums = filtered(torch.stack([weight, weight * mean, weight * mean**2, weight * variance]), reach)
    level, square, between = sums[1:] / sums[0].clamp(min=1e-3)
    total = square - level**2 + between * (1 - 1 / len(votes))
    return (1 - between / total.clamp(min=1e-6)) * (count > 1)
