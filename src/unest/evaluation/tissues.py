"""What a whole-body MAE hides in a CT: the error in each tissue, and along a beam's path."""

from typing import Any

import numpy as np

from unest.evaluation.regions import slabs
from unest.modalities import BONE_ABOVE_HU

AIR_BELOW_HU = -200

# A generic curve, not any scanner's calibration: HU, and stopping power relative to water.
CURVE_HU = (-1000, 0, 3000)
CURVE_STOPPING_POWER = (0.0, 1.0, 2.5)


def tissue_masks(hu: np.ndarray) -> dict[str, np.ndarray]:
    air, bone = hu < AIR_BELOW_HU, hu > BONE_ABOVE_HU
    return {"air": air, "soft_tissue": ~(air | bone), "bone": bone}


def tissue_errors(error: np.ndarray, reference: np.ndarray, voxel_ml: float) -> dict[str, dict[str, Any]]:
    """Return volume, MAE and mean signed error for each tissue of the reference. Both are in HU."""
    return {name: _summary(error[where], voxel_ml) for name, where in tissue_masks(reference).items()}


def _summary(error: np.ndarray, voxel_ml: float) -> dict[str, Any]:
    return {
        "volume_ml": error.size * voxel_ml,
        "mae": float(np.abs(error).mean(dtype=np.float64)) if error.size else None,
        "mean_error": float(error.mean(dtype=np.float64)) if error.size else None,
    }


def path_length_errors(
    synthetic: np.ndarray, reference: np.ndarray, mask: np.ndarray, steps: np.ndarray
) -> dict[str, float]:
    """Return the error in water-equivalent path length, in mm, over rays that cross the mask.

    The rays follow the two grid axes furthest from head-to-foot. `steps` has each axis in RAS mm as a column.
    """
    spacing = np.linalg.norm(steps, axis=0)
    difference = np.zeros(mask.shape, np.float32)
    for slab in slabs(mask.shape):
        inside = mask[slab]
        difference[slab][inside] = _stopping_power(synthetic[slab][inside]) - _stopping_power(
            reference[slab][inside]
        )
    across = [int(axis) for axis in np.argsort(np.abs(steps[2]) / spacing)[:2]]
    # A ray through the thickness of a single slice crosses no body.
    across = [axis for axis in across if mask.shape[axis] > 1] or across
    errors = np.concatenate(
        [difference.sum(axis, dtype=np.float64)[mask.any(axis)] * spacing[axis] for axis in across]
    )
    return {
        "wepl_mae_mm": float(np.abs(errors).mean()),
        "wepl_mean_error_mm": float(errors.mean()),
        "wepl_p95_mm": float(np.percentile(np.abs(errors), 95)),
    }


def _stopping_power(hu: np.ndarray) -> np.ndarray:
    return np.interp(hu, CURVE_HU, CURVE_STOPPING_POWER)
