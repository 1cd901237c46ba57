"""Do a scan's values fit what it is said to be? A NIfTI file names neither its modality nor its unit."""

from dataclasses import replace

import numpy as np

from unest.modalities import PICTURE_MAXIMUM
from unest.scans.scan import Scan

HIGHEST_TYPICAL_SUV = 40
"""Even a brain's median is below 15, and the same in Bq/ml is thousands."""
HIGHEST_AIR_HU, LOWEST_CORTEX_HU = -800, 700
MOST_WRAPPED = 0.2


def misfit(scan: Scan) -> str | None:
    """Return why the values cannot be in the scan's unit, as the end of a sentence about the scan."""
    values = _sample(scan.voxels).ravel()
    if scan.unit in PICTURE_MAXIMUM:
        return None
    if scan.unit == "HU":
        return _not_hounsfield(values) or (None if scan.synthetic else _windowed(values))
    if looks_like_ct(scan):
        return f"has values down to {values.min():.0f}, so it looks like a CT"
    if np.percentile(values, 5) < -0.05 * abs(np.percentile(values, 99.5)):
        return "is negative in many voxels, as after z-scoring; give the values that the scanner wrote"
    typical = np.median(values[values >= min(values.mean(), values.max())])
    if scan.unit == "SUV" and typical > HIGHEST_TYPICAL_SUV:
        return (
            f"has a typical value of {typical:.0f}, so it is likely in Bq/ml or an MR; convert PET to SUV, "
            "or, if it has no attenuation correction, train with --from nac-pet"
        )
    return None


def unwrapped(scan: Scan) -> Scan:
    """Mend an MR whose brightest voxels overflowed a signed type, and so start again from its lowest value.

    A signed image, such as a phase, has many negative voxels, and most of them lie nearer to zero.
    """
    values = _sample(scan.voxels)
    if (scan.modality, scan.unit) != ("mr", "relative") or np.mean(values < 0) > MOST_WRAPPED:
        return scan
    if (low := float(scan.voxels.min())) >= 0 or abs(low + (high := float(scan.voxels.max()))) > 0.02 * high:
        return scan
    if np.median(scan.voxels[scan.voxels < 0]) > 0.6 * low:
        return scan
    return replace(scan, voxels=np.where(scan.voxels < 0, scan.voxels + np.float32(high - low), scan.voxels))


def looks_like_ct(scan: Scan) -> bool:
    """Only CT has much that is far below zero: air, or at least fat."""
    low, high = np.percentile(_sample(scan.voxels), [2, 99.5])
    return bool(low < -60 and low < -0.05 * high)


def looks_like_labels(scan: Scan) -> bool:
    """Tell a mask or a segmentation, which is small whole numbers in flat regions, from a scan."""
    values = _sample(scan.voxels)
    if values.min() < 0 or not 0 < values.max() <= 255 or (values % 1).any():
        return False
    labels = np.unique(values[values > 0]).tolist()
    if labels == [255] or scan.unit in PICTURE_MAXIMUM:
        return labels == [255]
    both = (values[1:] > 0) & (values[:-1] > 0)
    is_flat = (values[1:] == values[:-1])[both].sum() > 0.8 * both.sum()
    return labels == [1] or bool(labels[0] <= 10 and is_flat)


def _not_hounsfield(values: np.ndarray) -> str | None:
    low, high = float(values.min()), float(values.max())
    span = f"has values from {low:.4g} to {high:.4g}"
    if low > -30 and high <= 10:
        return f"{span}, so it is likely normalised, or a PET; give CT in Hounsfield units"
    has_air_at_zero = np.mean(values < 0.03 * high) > 0.05
    is_unsigned = low >= -30 and (has_air_at_zero or np.median(values) > 300)
    # Padding can keep an offset CT negative, but its soft tissue then lies where only dense bone should.
    is_mostly_bone = np.mean((values > 900) & (values < 1120)) > 0.15 and np.mean(values < -200) < 0.5
    if is_unsigned and high <= 255:
        return f"{span}, so it is likely scaled to 0–255, or a PET; give CT in Hounsfield units"
    if is_unsigned or is_mostly_bone:
        return (
            f"{span}, so it is likely stored with an offset of +1024, or an MR; give CT in Hounsfield units, "
            "or, if it is cone-beam CT, train with --from cbct"
        )
    return None


def _windowed(values: np.ndarray) -> str | None:
    """Noise never piles up at one value, though a drawn image of a few values does."""
    low, high = float(values.min()), float(values.max())
    has_no_air = low > HIGHEST_AIR_HU and np.mean(values == low) > 0.02
    has_no_bone = 0 < high < LOWEST_CORTEX_HU and np.mean(values == high) > 0.002
    if (has_no_air or has_no_bone) and len(np.unique(values)) > 50:
        return (
            f"has values from {low:.4g} to {high:.4g}, so it is clipped to a window; "
            "give CT with its full range, from air to dense bone"
        )
    return None


def _sample(voxels: np.ndarray) -> np.ndarray:
    """Whole lines along the first axis, so that neighbours stay neighbours."""
    return voxels[:, :: max(1, voxels.shape[1] // 48), :: max(1, voxels.shape[2] // 24)]
