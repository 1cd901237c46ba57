"""How far each voxel of an aligned pair counts. Anatomy changes between the two days."""

from torch import Tensor

from unest.modalities import BONE_ABOVE_HU
from unest.prepare.plan import Plan
from unest.registration.stacks import sigmas
from unest.registration.volume import filtered, filtered_within
from unest.training.simulation.contrast import rise

FINE_MM, REGION_MM = 1.5, 8.0
CHANGED = (4.0, 2.0)
"""A region counts not at all, and fully, where the scans differ by these multiples of the usual."""
SKIN_MM = 4.0
GAS_HU, SIGNAL = -800, 0.3
"""Gas on the CT, where the other scan has signal, has moved."""


def trust(
    difference: Tensor, detailed: Tensor, other: Tensor, inside: Tensor, slice_mm: float, plan: Plan
) -> Tensor:
    """Return weights from 0 to 1, given the `difference` of the two scans once they look alike."""
    fine, region = (sigmas(mm, slice_mm, plan) for mm in (FINE_MM, REGION_MM))
    difference = filtered_within(difference.abs(), inside, region)
    weights = rise(difference / difference[inside].median().nan_to_num().clamp(min=1e-3), *CHANGED)
    if (domain := plan.domains[plan.detailed_side]).unit != "HU":
        return weights
    # Bone is where the two are least alike, but it does not change between two days.
    bone = detailed > domain.intensity.at(BONE_ABOVE_HU)
    gas = inside & (detailed < domain.intensity.at(GAS_HU)) & (other > SIGNAL - 1)
    return weights.maximum(rise(filtered(bone.float(), region), 0.02, 0.1)) * rise(
        filtered(gas.float(), fine), 0.8, 0.4
    )
