"""Is a scan what a model was trained on?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unest.checks import Check
from unest.modalities import MODALITIES
from unest.prepare.appearance import FEWEST_SLICES, Appearance, Traits, traits_of
from unest.prepare.channels import channel_traits, swapped
from unest.prepare.content import looks_like_ct, looks_like_labels, misfit, unwrapped
from unest.prepare.plan import Domain, Plan
from unest.prepare.slices import Slices
from unest.scans.scan import Scan

SMALLEST_BODY_MM2 = 400
COARSER = 2.0


def assumed(scan: Scan, domain: Domain) -> Scan:
    """Return the scan as the model's own modality and unit, with any overflow undone."""
    same = (scan.modality, scan.unit) == (domain.modality, domain.unit)
    return unwrapped(scan if same else replace(scan, modality=domain.modality, unit=domain.unit))


def kind_check(scan: Scan, start: Domain, end: Domain, *, reverse: bool) -> Check:
    """Test the modality and unit that the file states, then those that its values suggest."""
    problem, belongs_opposite = None, False
    as_input = assumed(scan, start)
    if scan.modality not in (None, start.modality):
        problem = f"is {MODALITIES[str(scan.modality)].label}"
        belongs_opposite = scan.modality == end.modality
    elif scan.unit != start.unit and (scan.unit or start.is_picture):
        problem = f"is in {scan.unit} units" if scan.unit else "is a volume"
    elif looks_like_labels(as_input):
        problem = "holds labels, not a scan"
    elif problem := misfit(as_input):
        belongs_opposite = (end.unit == "HU") == looks_like_ct(scan) and misfit(assumed(scan, end)) is None
        belongs_opposite &= end.modality != start.modality
    wanted = f"{start.label} in {start.unit} units"
    if problem is None:
        return Check("Modality and unit", True, f"the values fit {wanted}")
    hint = f" To translate {end.label}, {other_way(reverse)}." if belongs_opposite else ""
    return Check(
        "Modality and unit", False, f"the model takes {wanted}, but this {problem}.{hint}".rstrip(".")
    )


def other_way(reverse: bool) -> str:
    return "leave out --reverse" if reverse else "use --reverse"


def size_check(slices: Slices, scan: Scan, domain: Domain, pixel_mm: float) -> Check:
    """Is there enough of a body for the other checks to look at?"""
    name, filled = "Enough to check", np.asarray(slices.body.any((1, 2)))
    if (
        not filled.any() and not domain.is_picture
    ):  # a folder of slices has empty ones at the ends of each volume
        return Check(name, False, "no body was found in it")
    if len(filled) == 1:
        return Check.impossible(name, "one slice can look like anything, so it was not checked")
    if slices.body.sum((1, 2)).max() * pixel_mm**2 < SMALLEST_BODY_MM2:
        spacing = " × ".join(f"{mm:.3g}" for mm in scan.spacing)
        return Check.impossible(
            name, f"its body is too small to be checked; is its spacing really {spacing} mm?"
        )
    if filled.sum() < FEWEST_SLICES:
        return Check.impossible(
            name, f"only {filled.sum()} slices show a body, and checks need {FEWEST_SLICES}"
        )
    return Check(name, True, f"{filled.sum()} slices show a body")


def resolution_check(slices: Slices, usual_mm: float, plan: Plan) -> Check:
    """Thick slices of another plane are blurred in the model's."""
    found, most = max(slices.layout.spacing[1:]), COARSER * max(usual_mm, plan.pixel_mm)
    detail = f"its {plan.plane} pixels are up to {found:.2g} mm, against {usual_mm:.2g} mm in training"
    return Check("Resolution", found <= most, detail + f"; give {plan.plane} slices" * (found > most))


def likeness_check(slices: Slices, appearance: Appearance, pixel_mm: float) -> Check:
    name, traits = "Like the training scans", traits_of(slices.values, slices.body, pixel_mm)
    if not traits.keys() & appearance.ranges:
        return Check.impossible(name, "too little of it lies deep under the skin to compare its contrast")
    if oddity := appearance.oddity(traits):
        return Check(name, False, f"it looks like another contrast, anatomy or modality: {oddity}")
    return Check(name, True, "its contrast and anatomy resemble those of the training scans")


def order_check(slices: Slices, typical: Sequence[Traits], pixel_mm: float) -> Check:
    if swap := swapped(channel_traits(slices, pixel_mm), typical):
        return Check("Channels", False, f"{swap} in training; give the channels in the same order as then")
    return Check("Channels", True, f"the {len(typical)} images are in the order of the training scans")
