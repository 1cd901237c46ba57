"""Resample each slice of a stack."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from unest.prepare.slicewise import slicewise


def resize(slices: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Return a copy with each slice resampled linearly over the same extent, averaging where pixels merge."""
    if slices.shape[1:] == size:
        return np.array(slices, dtype=np.float32, order="C")
    rows, columns = _weights(slices.shape[1], size[0]), _weights(slices.shape[2], size[1])

    def resized(part: np.ndarray) -> np.ndarray:
        return np.stack([(columns @ (rows @ np.ascontiguousarray(p, dtype=np.float32)).T).T for p in part])

    return slicewise(resized, slices, np.empty((len(slices), *size), np.float32))


@lru_cache(maxsize=8)
def _weights(before: int, after: int) -> csr_array:
    step = before / after
    distance = np.abs((np.arange(after)[:, None] + 0.5) * step - 0.5 - np.arange(before))
    weights = np.clip((max(step, 1) + 1) / 2 - distance, 0, 1)
    return csr_array(weights / weights.sum(1, keepdims=True), dtype=np.float32)
