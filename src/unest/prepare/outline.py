"""Where the patient is: every limb, with lungs and bone inside, without the couch."""

import numpy as np
from scipy import ndimage

from unest.modalities import SPONGY_BONE_ABOVE_HU, Unit
from unest.prepare.intensity import sample
from unest.prepare.morphology import close, fill_holes, grow, shrink
from unest.prepare.resizing import resize
from unest.prepare.slicewise import slicewise

SKIN_LEVEL: dict[Unit | None, float] = {"HU": -500.0, "SUV": 0.15}
"""Where the skin lies in calibrated units. Elsewhere it lies at a share of the bright tissues' signal."""
SKIN_SHARE = 0.1
SHEET_MM = 3.0
"""Half the thickness of the sheets, masks and blankets that are cut from the body."""
LIMB_CORE_MM = 12.0
"""Half the thickness that a separate piece must reach somewhere to be part of a person, on CT.

Other modalities show no couch, and half as much is enough.
"""
LEAST_CORE_SHARE = 0.02
DARK_GAP_MM = 4.0
"""Half the width of the dark bone that is bridged where it opens onto the edge of the picture."""
SOFT_TISSUE_HU = (-200, SPONGY_BONE_ABOVE_HU)
COUCH_FOAM_HU = -800
FEWEST_SLICES_TO_SEE_A_COUCH = 8
COARSE_MM = 3.5
DIMMEST_SHARE = 0.025
SMOOTH_MM, CLEAR_SHARE = 16.0, 0.2
LEAST_DIM_SHARE = 0.002
"""Less dim tissue than this share of the body is only the blur of its skin."""


def outline(slices: np.ndarray, unit: Unit | None, pixel_mm: float) -> np.ndarray:
    """Return the filled outline in a (slices, rows, columns) stack of square pixels."""
    sheet, core, gap = (max(1, round(mm / pixel_mm)) for mm in (SHEET_MM, LIMB_CORE_MM, DARK_GAP_MM))
    tissue = slices > skin_level(slices, unit)
    if unit == "HU":
        soft = shrink((slices > SOFT_TISSUE_HU[0]) & (slices < SOFT_TISSUE_HU[1]), sheet)
        seeds = soft & shrink(tissue, core)
        body = fill_holes(_pieces_with(seeds, tissue, sheet))
        if len(slices) < FEWEST_SLICES_TO_SEE_A_COUCH or not seeds.any():
            return body
        # A couch is in every slice, and its slabs and rails are thinner than the limbs that are.
        everywhere = (slices > COUCH_FOAM_HU).sum(0) > 0.95 * len(slices)
        slab = everywhere & ~grow(shrink(body, core), core + 2)
        seeds &= ~everywhere | shrink(body, core * 3 // 2)
        return fill_holes(_pieces_with(seeds, body & ~slab, sheet))
    # The scalp is a thin sheet around a dark skull, so it is joined to the brain before sheets are cut.
    # On CT that would fill the couch's hollow instead.
    tissue = fill_holes(close(tissue & grow(shrink(tissue, 1), 2), gap))
    return _pieces_with(shrink(tissue, core // 2), tissue, sheet)


def with_dim_tissue(slices: np.ndarray, body: np.ndarray, level: float, pixel_mm: float) -> np.ndarray:
    """Add what is too dim for a threshold but clearly brighter than air, as a wall of suppressed fat is."""
    shape = tuple(max(1, round(count * min(1, pixel_mm / COARSE_MM))) for count in slices.shape[1:])
    coarse, known = resize(slices, shape), resize(body, shape) > 0
    air = coarse[~known & (coarse > 1e-3 * level)]
    if not air.size:
        return body
    low, middle = np.percentile(air, [10, 40])
    # A correction for shading makes the noise of some slices brighter than that of others.
    own = [np.percentile(c[~k], 10) if not k.all() else 0 for c, k in zip(coarse, known, strict=True)]
    least = np.maximum(max(DIMMEST_SHARE * level, middle + 6 * (middle - low)), 2 * np.array(own))
    signal = coarse > least[:, None, None]
    # The blur and the ghosts of a bright skin are dim beside their surroundings. A dim wall is not.
    total, count = (ndimage.uniform_filter(part, (1, 7, 7), np.float32) for part in (coarse * signal, signal))
    signal &= coarse * count > 0.2 * total
    filled = ndimage.uniform_filter(fill_holes(close(signal, 1)), (3, 5, 5), np.float32)
    if np.count_nonzero((filled > 0.55) & ~known) < LEAST_DIM_SHARE * np.count_nonzero(known):
        return body
    added = (resize(filled, slices.shape[1:]) > 0.55) & ~body
    sheet = max(1, round(SHEET_MM / pixel_mm))
    thick = shrink(added, sheet)
    if np.count_nonzero(thick) < LEAST_DIM_SHARE * np.count_nonzero(body):
        return body
    body = fill_holes(body | (added & grow(thick, 6 * sheet)))
    # So faint an outline has notches where the wall is darkest, and bumps where a ghost joins it.
    sigma = SMOOTH_MM / max(pixel_mm, COARSE_MM)
    smooth = ndimage.gaussian_filter(resize(body, shape), (1, sigma, sigma), mode="nearest", truncate=2.5)
    smooth *= fill_holes((coarse > DIMMEST_SHARE / 2 * level) | known)  # the gap between two legs stays
    return (resize(smooth, slices.shape[1:]) > 0.48) | (body & (slices > CLEAR_SHARE * level))


def _pieces_with(seeds: np.ndarray, tissue: np.ndarray, sheet: int) -> np.ndarray:
    """Cut thin sheets from `tissue`, and keep the pieces that hold enough seeds. With none, keep it all."""
    pieces, count = ndimage.label(shrink(tissue, sheet))
    # A slice at a time, as bincount makes a 64-bit copy of its input.
    sizes, cores = np.zeros((2, count + 1), int)
    for labels, own in zip(pieces, seeds, strict=True):
        sizes += np.bincount(labels.ravel(), minlength=count + 1)
        cores += np.bincount(labels[own], minlength=count + 1)
    seeded = np.asarray(cores > LEAST_CORE_SHARE * sizes)
    seeded[0] = False
    if not seeded.any():
        return tissue
    return tissue & grow(slicewise(seeded.take, pieces, np.empty(pieces.shape, bool)), sheet + 1)


def skin_level(slices: np.ndarray, unit: Unit | None) -> float:
    if unit in SKIN_LEVEL:
        return SKIN_LEVEL[unit]
    values = sample(slices).astype(np.float64)
    darkest = np.percentile(values, 1) if unit == "16-bit" else 0.0
    values -= darkest
    bright = np.percentile(values[values >= min(values.mean(), values.max())], 90)
    # Exact zeros are padding, and say nothing about the noise.
    air = values[(values > 1e-3 * bright) & (values < 2 * SKIN_SHARE * bright)]
    noise = np.median(air) if air.size > 0.02 * values.size else 0.0
    return float(darkest + max(SKIN_SHARE * bright, min(noise, SKIN_SHARE * bright) + 0.06 * bright))
