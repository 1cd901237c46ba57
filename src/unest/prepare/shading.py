"""Even out an MR whose signal falls off across the body, or jumps between two stations.

Two nearby voxels are mostly the same tissue, so their usual ratio is that of the coil's gain, whatever the
anatomy and the contrast. Adding those ratios up along each axis gives the gain everywhere.
"""

import numpy as np
from scipy import ndimage

from unest.prepare.subsets import spread

STEP_MM = 6.0
MOST_SLICES = 48
SAME_TISSUE = 0.08
"""Logarithms of ratios that lie about this near the usual one count."""
FEWEST_PAIRS = 30
STATION_JUMP, AGREEING_SHARE = 0.2, 0.2
STEEPEST, LARGEST_JUMP = 0.3, np.log(8)
"""A steeper falloff, or a larger jump, is the edge of the field of view."""
MILD, STRONG = np.log([1.7, 2.3])
"""A network is trained to ignore a mild range of gains, and an estimate of one would only add its errors."""


def gain_field(slices: np.ndarray, body: np.ndarray, pixel_mm: float) -> list[np.ndarray] | None:
    """Return a gain for each slice, row and column, whose product is the field; or None if it is mild."""
    step = max(1, round(STEP_MM / pixel_mm))
    coarse = np.s_[:, ::step, ::step]
    # A dim station may be missing from the body.
    inside = ndimage.maximum_filter1d(body[coarse], 3, axis=0) & (slices[coarse] > 0)
    if not inside.any():
        return None
    logs = np.log(slices[coarse], out=np.full(inside.shape, np.nan, np.float32), where=inside)
    few = logs[spread(len(logs), MOST_SLICES)]
    along, counts = _usual_differences(logs, 0)
    # Where the anatomy changes as fast, as under the crown, few pairs agree on a ratio.
    is_agreed = counts > AGREEING_SHARE * inside.sum((1, 2)).max()
    jumps = along * (is_agreed & (np.abs(along) > STATION_JUMP) & (np.abs(along) < LARGEST_JUMP))
    profiles = [
        _falloff(along - jumps, counts) + np.cumsum([0, *jumps]),
        *(_falloff(*_usual_differences(few, axis)) for axis in (1, 2)),
    ]
    if not any(profile.any() for profile in profiles):
        return None
    return [
        np.exp(np.interp(np.arange(count) / apart, np.arange(len(profile)), profile - profile.max()))
        for profile, count, apart in zip(profiles, slices.shape, (1, step, step), strict=True)
    ]


def _usual_differences(logs: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the commonest difference between each two neighbouring planes, and how many pairs show it."""
    moved = np.moveaxis(np.diff(logs, axis=axis), axis, 0)
    ordered = np.sort(moved.reshape(len(moved), logs.size // logs.shape[axis]), axis=1)
    known = np.isfinite(ordered)
    counts, ordered = known.sum(1), np.nan_to_num(ordered)
    usual = ordered[np.arange(len(ordered)), counts // 2]
    for _ in range(3):
        weights = known / (1 + ((ordered - usual[:, None]) / SAME_TISSUE) ** 2) ** 2
        usual = (weights * ordered).sum(1) / weights.sum(1).clip(1e-6)
    enough = counts >= FEWEST_PAIRS
    return usual * enough, weights.sum(1) * enough


def _falloff(differences: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the smoothed running sum, or zeros unless one end of the body is much darker than the other."""
    counts = counts * (np.abs(differences) < STEEPEST)
    if np.count_nonzero(counts) < 8:
        return np.zeros(len(differences) + 1)
    places = np.arange(len(differences))
    line = np.polynomial.Polynomial.fit(places, differences, 1, w=np.sqrt(counts))
    length = np.sqrt(12 * np.cov(places, aweights=counts))  # which a tapering end hardly adds to
    strength = np.interp(abs(np.average(differences, weights=counts)) * length, (MILD, STRONG), (0, 1))
    return strength * np.cumsum([0, *line(places) * (counts > 0)])
