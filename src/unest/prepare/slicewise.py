"""Work that takes each slice by itself, spread over the cores. NumPy and SciPy release the GIL."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

WORKERS = min(8, os.cpu_count() or 1)
CACHED_PIXELS = 500_000
"""Every step over a few slices is faster than a step at a time over all."""


def slicewise(work: Callable[[np.ndarray], np.ndarray], stack: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill `out` with what `work` makes of a few slices of `stack` at a time, and return it."""
    at_once = max(1, CACHED_PIXELS // max(1, *(math.prod(own.shape[1:]) for own in (stack, out))))

    def fill(start: int) -> None:
        out[start : start + at_once] = work(stack[start : start + at_once])

    if len(stack) > at_once:
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(fill, range(0, len(stack), at_once)))
    elif len(stack):
        fill(0)
    return out
