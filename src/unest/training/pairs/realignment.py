"""Align a pair again, on its translation. Two scans of one modality fit far more closely than two of two."""

import torch
from torch import Tensor

from unest.prepare.store import StoredScan
from unest.registration.stacks import as_volume, carried
from unest.registration.volume import Volume
from unest.training.atlases.targets import Target, within_body
from unest.training.pairs.alignment import matching_points
from unest.training.pairs.trust import SKIN_MM, trust
from unest.training.simulation.contrast import Roles, rise

TISSUES = (((-100, 40), 1), ((60, 700), 1.5))
"""The Hounsfield units of the steps from fat to muscle and to bone, each with its weight."""


def realigned(made: Tensor, scan: StoredScan, own: StoredScan, roles: Roles) -> Target:
    """Return the person's `own` other scan on `made`, the translation of `scan`."""
    image, depth, values = (
        made.new_tensor(layer)
        for layer in (scan.image[:, 0], scan.depth, own.layers.get("denoised", own.image)[:, 0])
    )
    moving = _features(values, own, roles)
    points = matching_points(_features(made, scan, roles), moving)
    target = carried(values, moving, points, made.shape, roles.plan)
    known, target = target.isfinite(), torch.where(target.isfinite(), target, made)
    target = within_body(target, made, depth)
    inside = known & (depth > SKIN_MM)
    return Target(target, known * trust(made - target, target, image, inside, scan.slice_mm, roles.plan))


def _features(values: Tensor, scan: StoredScan, roles: Roles) -> Volume:
    tissues = [values + 1]
    if roles.knows_tissues:
        tissues = [weight * rise(values + 1, *map(roles.hu, span)) for span, weight in TISSUES]
    # The outline is the scan's own. Fitted to a translation's, it would shrink with every turn.
    return as_volume([values.new_tensor(scan.depth > 0), *tissues], scan.slice_mm, roles.plan)
