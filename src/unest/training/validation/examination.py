"""The last look at a model before it is handed over, which takes too long for every validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from unest.checks import Check
from unest.checks.anatomy import NAME, Registered, anatomy_check
from unest.checks.regions import Coarse, thickest
from unest.checks.trials import slices_to_try, tried
from unest.networks.generator import Generator
from unest.networks.inference import translate_slices, translate_stack, with_neighbours
from unest.prepare.plan import Plan
from unest.prepare.store import StoredScan
from unest.prepare.subsets import some_of
from unest.training.atlases.library import Library
from unest.training.simulation.contrast import Roles

SCANS_TRIED = 48
FEW_SCANS_ALLOWANCE = 6
SCANS_REGISTERED, PICTURES_REGISTERED, ATLASES = 2, 12, 4
MOST_SLICES_REGISTERED = 64


@dataclass(frozen=True)
class Examination:
    checks: tuple[Check, ...] = ()
    usual: dict[str, float] = field(default_factory=dict)
    """The worst that the training scans do in the checks that each translation gets."""


UNFINISHED = Examination(
    (Check.impossible(NAME, "training had not ended, so the model was not fully checked"),)
)


def examined(
    side: int,
    generators: Sequence[Generator],
    scans: Sequence[Sequence[StoredScan]],
    plan: Plan,
    share: float,
) -> Examination:
    """Examine the direction that starts from `side`, on `share` of the usual number of scans."""
    roles, end, usual = Roles(plan), plan.domains[1 - side], dict[str, float]()
    there, back = (partial(translate_slices, generators[own]) for own in (side, 1 - side))
    volumes = some_of([scan for scan in scans[side] if len(scan) > 1], round(share * SCANS_TRIED))
    # The worst of a few scans, which the model has learnt by heart, is far from the worst that is sound.
    allowance = 1 + FEW_SCANS_ALLOWANCE / max(len(volumes), 4) ** 2
    for scan in volumes:
        indices = slices_to_try(scan.depth > 0)
        planes = with_neighbours(scan.image, indices, generators[side].context_mm, scan.slice_mm)
        for name, values in tried(
            planes, there(planes), there, back, plan.domains[side], plan.pixel_mm
        ).items():
            usual[name] = max(usual.get(name, 0), allowance * float(values.mean()))
    for own in (side, 1 - side):
        if plan.domains[own].unit == "HU" or (plan.domains[own].modality == "mr" and end.unit == "HU"):
            some = some_of(scans[own], SCANS_TRIED)
            usual |= thickest([Coarse.of(scan.image[:, 0], plan.domains[own], plan) for scan in some])
    # PET shows too little to place anatomy, and a lone atlas agrees with nobody.
    if side != roles.imitated or roles.is_coarse or len(scans[roles.guide]) < 2:
        return Examination((), usual)
    device = next(generators[side].parameters()).device
    library, registered = Library(scans[roles.guide], roles, device), []
    for scan in some_of(scans[side], SCANS_REGISTERED if len(scans[side][0]) > 1 else PICTURES_REGISTERED):
        step = -(-len(scan) // round(share * MOST_SLICES_REGISTERED))
        indices = np.arange(0, len(scan), step)
        made, depth = (
            translate_stack(generators[side], scan.image, scan.slice_mm, indices),
            scan.depth[indices],
        )
        rough, inside = (torch.tensor(values, device=device) for values in (made, depth))
        votes = library.registered(rough, inside, scan.slice_mm * step, ATLASES)
        registered.append(Registered(made, votes.cpu().numpy(), depth))
    return Examination((anatomy_check(registered, end, plan.pixel_mm),), usual)
