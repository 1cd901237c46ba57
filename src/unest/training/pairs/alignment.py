"""Align one person's two scans, which need no common frame and show different contrasts.

Edges bring them roughly together. A table from one scan's values to the other's is then fitted, and
makes them alike enough for a close fit.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from unest.prepare.plan import Plan
from unest.prepare.store import StoredScan
from unest.registration.affine import AffineSearch
from unest.registration.deformable import WITHIN_A_PERSON, deformed_points
from unest.registration.stacks import as_volume, carried, sigmas
from unest.registration.volume import Volume, filtered, filtered_within
from unest.training.pairs.trust import FINE_MM, REGION_MM, SKIN_MM, trust

VOXELS_ACROSS = 24
TABLE_SIZE = 48
CORTEX_MM, MARROW_BELOW_HU, FAT_HU = 1.5, 400, -100
DETAIL_MM, DETAIL_WEIGHT = 5.0, 3


@dataclass(frozen=True)
class Alignment:
    target: Tensor
    """The other scan on this one's grid."""
    trust: Tensor
    """0 where it is unknown, or where the anatomy changed between the two days."""
    likeness: float
    """The correlation of their inner detail."""


def matching_points(fixed: Volume, moving: Volume, *, bends: bool = True) -> Tensor:
    """Return the point of one scan of a person that goes with each voxel of another."""
    affine = AffineSearch(fixed, VOXELS_ACROSS).align(moving)
    return deformed_points(fixed, moving, affine, WITHIN_A_PERSON) if bends else affine(fixed.points())


def aligned(
    scan: StoredScan, other: StoredScan, plan: Plan, is_detailed: bool, device: torch.device
) -> Alignment:
    """Carry `other` onto `scan`. The table starts from `scan` if that is the more detailed modality."""
    images = [_with_marrow_as_fat(own, plan, device) for own in (scan, other)]
    depths = [torch.tensor(own.depth, device=device).float() for own in (scan, other)]
    bodies, spacings = [(depth > 0).float() for depth in depths], (scan.slice_mm, other.slice_mm)
    carry = [images[1], depths[1], torch.tensor(other.image[:, 0], device=device).float()]

    def detail(values: Tensor, number: int) -> Tensor:
        return values - filtered_within(values, bodies[number], sigmas(DETAIL_MM, spacings[number], plan))

    def fitted(features: list[list[Tensor]], *, bends: bool) -> list[Tensor]:
        fixed, moving = (
            as_volume([body, *(feature * body for feature in own)], mm, plan)
            for own, body, mm in zip(features, bodies, spacings, strict=True)
        )
        points = matching_points(fixed, moving, bends=bends)
        return [carried(values, moving, points, images[0].shape, plan) for values in carry]

    def alike(first: Tensor, second: Tensor, table: Tensor) -> list[Tensor]:
        return [_looked_up(table, first), second] if is_detailed else [first, _looked_up(table, second)]

    edges = [[4 * detail(_ranks(images[n], bodies[n] > 0), n).abs()] for n in (0, 1)]
    moved, depth, target = fitted(edges, bends=False)
    for bends in (False, True, True):
        inside = (depths[0] > SKIN_MM) & (depth > SKIN_MM)
        both = (images[0][inside], moved[inside])
        table = _table(*(both if is_detailed else both[::-1]))
        scale = 0.3 / table.std().clamp(min=0.05)
        values = [scale * (one - table.mean()) for one in alike(images[0], images[1], table)]
        moved, depth, target = fitted(
            [[one, DETAIL_WEIGHT * detail(one, n)] for n, one in enumerate(values)], bends=bends
        )

    # Where only the other scan has a body, it may go on beyond this one's field of view.
    known, target = target.isfinite() & ((depths[0] > 0) | ~(depth > SKIN_MM)), target.nan_to_num(-1)
    inside = (depths[0] > SKIN_MM) & (depth > SKIN_MM)
    if inside.sum() < 0.1 * min(body.sum() for body in bodies):
        return Alignment(target, 0 * target, 0.0)
    first, second = alike(images[0], moved.nan_to_num(-1), table)
    fine, region = (sigmas(mm, scan.slice_mm, plan) for mm in (FINE_MM, REGION_MM))
    details = [
        filtered((one - filtered_within(one, inside, region)) * inside, fine) for one in (first, second)
    ]
    likeness = float(torch.corrcoef(torch.stack([own[inside] for own in details]))[0, 1].nan_to_num())
    detailed, seen = (images[0], target) if is_detailed else (target, images[0])
    return Alignment(
        target, known * trust(first - second, detailed, seen, inside, scan.slice_mm, plan), likeness
    )


def _with_marrow_as_fat(scan: StoredScan, plan: Plan, device: torch.device) -> Tensor:
    """Marrow is as dense as muscle on CT and as bright as fat on MR, which no table could match."""
    image = torch.tensor(scan.image[:, 0], device=device).float()
    if "bone_depth" not in scan.layers:
        return image
    at = plan.domains[plan.detailed_side].intensity.at
    enclosed = torch.tensor(scan.layers["bone_depth"][:, 0] > CORTEX_MM, device=device)
    return image.masked_fill(enclosed & (image < at(MARROW_BELOW_HU)), at(FAT_HU))


def _ranks(image: Tensor, body: Tensor) -> Tensor:
    """Return each value's rank within the body, from 0 to 1, which no contrast stretches."""
    ordered = image[body][:: 1 + int(body.sum()) // 5000].sort().values
    return torch.searchsorted(ordered, image) / len(ordered)


def _bins(values: Tensor) -> Tensor:
    return ((values + 1) * (TABLE_SIZE / 2)).long().clamp(0, TABLE_SIZE - 1)


def _table(before: Tensor, after: Tensor) -> Tensor:
    """Return the mean of `after` for each range of `before`."""
    bins = _bins(before).cpu()
    total, count = (torch.bincount(bins, weights, TABLE_SIZE) for weights in (after.cpu(), None))
    table = (total + after.mean().nan_to_num().cpu()) / (count + 1)
    table[: TABLE_SIZE // 12] = -1  # air is empty in every modality, so gas that has moved cannot fit
    return table.to(before.device)


def _looked_up(table: Tensor, values: Tensor) -> Tensor:
    return table[_bins(values)]
