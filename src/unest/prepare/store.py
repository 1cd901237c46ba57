"""Prepared scans in one memory-mapped file for each side, so that a cohort may be larger than memory.

A stored scan is float16 of (slices, layers, rows, columns).
"""

from math import prod
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from unest.prepare.appearance import Appearance
from unest.prepare.plan import Plan

FILE_NAMES = ("source", "target")
IMAGE, DEPTH = 0, 1
"""Every voxel has a value, and its millimetres under the skin. A CT's have two layers more."""
MASK = -1
"""Where the layers are odd in number, the last is a mask from SAM or from the user."""


class Entry(BaseModel):
    start: int
    shape: tuple[int, int, int, int]
    slice_mm: float
    name: str = ""

    def within(self, values: np.ndarray) -> np.ndarray:
        return values[self.start : self.start + prod(self.shape)].reshape(self.shape)


class Side(BaseModel):
    entries: list[Entry]
    appearance: Appearance


class Cohort(BaseModel):
    plan: Plan
    sides: tuple[Side, Side]

    def scans(self, folder: Path, mode: Literal["r", "r+"] = "r") -> list[list[np.ndarray]]:
        """Map the source's and the target's scans, which are read from disk as they are used."""
        files = (np.asarray(np.memmap(folder / name, np.float16, mode=mode)) for name in FILE_NAMES)
        return [
            [entry.within(values) for entry in side.entries]
            for side, values in zip(self.sides, files, strict=True)
        ]


def append(path: Path, layers: np.ndarray, slice_mm: float, name: str) -> Entry:
    with path.open("ab") as file:
        start = file.tell() // np.float16().itemsize
        file.write(np.ascontiguousarray(layers, np.float16).data)
    return Entry(start=start, shape=layers.shape, slice_mm=slice_mm, name=name)
