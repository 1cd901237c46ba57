"""Shaping boolean (slices, rows, columns) stacks, each slice by itself."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from unest.prepare.slicewise import slicewise

_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def grow(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Dilate by an octagon. Shifted ORs of packed bits are many times faster than SciPy's dilation."""

    def grown(part: np.ndarray) -> np.ndarray:
        *_, bits = _growing(part, pixels)
        return _unpacked(bits, part)

    return slicewise(grown, mask, np.empty_like(mask))


def _growing(mask: np.ndarray, pixels: int) -> Iterator[np.ndarray]:
    """Yield the mask as packed bits, and then a pixel larger each time."""
    yield (bits := np.packbits(mask, axis=2))
    for step in range(pixels):
        yield (bits := _grow_bits(bits, corners=step % 2 == 1))


def _unpacked(bits: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.unpackbits(bits, axis=2, count=like.shape[2]).view(bool)


def _grow_bits(bits: np.ndarray, *, corners: bool) -> np.ndarray:
    grown = bits.copy()
    grown[:, 1:] |= bits[:, :-1]
    grown[:, :-1] |= bits[:, 1:]
    sideways = grown.copy() if corners else bits
    grown |= (sideways * 2) | (sideways >> 1)
    grown[:, :, 1:] |= (sideways * 128)[:, :, :-1]
    grown[:, :, :-1] |= (sideways >> 7)[:, :, 1:]
    return grown


def shrink(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Erode each slice, but not from its edges: a field of view often cuts through tissue."""
    return ~grow(~mask, pixels)


def close(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Bridge gaps up to twice `pixels` wide."""
    padded = np.pad(mask, ((0, 0), (pixels, pixels), (pixels, pixels)), mode="edge")
    return shrink(grow(padded, pixels), pixels)[:, pixels:-pixels, pixels:-pixels]


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """Add to each slice whatever its edges cannot reach."""

    def filled(part: np.ndarray) -> np.ndarray:
        gaps, count = ndimage.label(~part, _IN_PLANE)
        enclosed = np.ones(count + 1, bool)
        enclosed[gaps[:, (0, -1)]] = enclosed[gaps[:, :, (0, -1)]] = False
        enclosed[0] = True
        return enclosed.take(gaps)

    return slicewise(filled, mask, np.empty(mask.shape, bool))


def depth_mm(mask: np.ndarray, pixel_mm: float, deepest_mm: float) -> np.ndarray:
    """Return how far each pixel's centre lies inside the mask, up to about `deepest_mm`; 0 outside."""
    most = int(np.clip(np.ceil(deepest_mm / pixel_mm + 0.5), 1, 255))
    depths = (np.maximum(np.arange(256) - 0.5, 0) * pixel_mm).astype(np.float16)

    def deep(part: np.ndarray) -> np.ndarray:
        layers = np.zeros(part.shape, np.uint8)
        for outside in _growing(~part, most - 1):
            if not (inside := _unpacked(~outside, part)).any():
                break
            layers += inside
        return depths.take(layers)

    return slicewise(deep, mask, np.empty(mask.shape, np.float16))


def bounding_box(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """Return the box that reaches `margin` beyond a mask of any number of axes, which must not be empty."""
    axes = range(mask.ndim)
    occupied = (np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes)
    return tuple(slice(max(0, int(found[0]) - margin), int(found[-1]) + 1 + margin) for found in occupied)
