"""Run a generator over slices of any size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unest.networks.generator import Generator

PIXELS_AT_ONCE = {"cpu": 210_000, "mps": 1_000_000, "cuda": 4_000_000}
"""A CPU is fastest while a batch's features fit its cache."""
SLICES_GATHERED = 32
NEIGHBOUR_ROUNDING = 0.6
"""Upwards a little, so that slices twice as thick as a neighbour's distance still have neighbours."""


class View(NamedTuple):
    """A change of the input that should not change its translation."""

    mirrored: bool = False
    shift: int = 0
    """Pixels, down and to the right."""
    gain: float = 1


PLAIN, MIRRORED = View(), View(mirrored=True)
OTHER_VIEWS = (
    MIRRORED,
    View(False, 5, 0.88),
    View(True, 9, 1.14),
    View(False, 11, 1.14),
    View(True, 3, 0.88),
    View(False, 7, 1),
    View(True, 14, 1),
)


def neighbour_steps(context_mm: Sequence[float], slice_mm: float) -> list[int]:
    """Return how many slices away each plane of an input lies: 0, then each distance down and up."""
    return [0, *(sign * int(mm / slice_mm + NEIGHBOUR_ROUNDING) for mm in context_mm for sign in (-1, 1))]


def with_neighbours(
    stack: np.ndarray, indices: np.ndarray, context_mm: Sequence[float], slice_mm: float
) -> np.ndarray:
    """Return slices of (slices, [channels,] rows, columns) as (slices, planes, rows, columns).

    Past either end of the stack, its last slice stands in.
    """
    places = (indices[:, None] + neighbour_steps(context_mm, slice_mm)).clip(0, len(stack) - 1)
    return stack[places].reshape(len(indices), -1, *stack.shape[-2:])


def apply(generator: Generator, slices: Tensor) -> Tensor:
    """Translate (batch, planes, rows, columns) to (batch, rows, columns)."""
    rows, columns = slices.shape[2:]
    image, top, left = padded(generator, slices)
    made = generator(image).image[:, 0, top : top + rows, left : left + columns]
    return made.clamp(min=-1)  # nothing is emptier than air


def padded(generator: Generator, slices: Tensor) -> tuple[Tensor, int, int]:
    """Return (batch, planes, rows, columns) at a size that the generator takes, and where the slices start.

    Past its canvas, padding repeats the far edges, as a field of view often ends in tissue.
    """
    top, left = 0, 0
    if generator.canvas:
        rows, columns = (torch.sym_max(0, generator.canvas - size) for size in slices.shape[2:])
        top, left = rows // 2, columns // 2
        slices = F.pad(slices, (left, columns - left, top, rows - top), value=-1)
    step = generator.size_multiple
    below, beside = ((size + step - 1) // step * step - size for size in slices.shape[2:])
    return F.pad(slices, (0, beside, 0, below), mode="replicate"), top, left


@torch.no_grad()
def translate_slices(generator: Generator, slices: np.ndarray, view: View = PLAIN) -> np.ndarray:
    """Translate what `with_neighbours` returned, a few slices at a time.

    Each of (slices, rows, columns) is taken alone, as its own neighbour.
    """
    device, (rows, columns) = next(generator.parameters()).device, slices.shape[-2:]
    output = np.empty((len(slices), rows, columns), np.float32)
    at_once = max(1, PIXELS_AT_ONCE[device.type] // max(rows * columns, generator.canvas**2))
    # bfloat16 has too few bits for Hounsfield units, and float16 too little range for what was trained in it.
    for start in range(0, len(slices), at_once):
        batch = torch.tensor(slices[start : start + at_once], dtype=torch.float32, device=device)
        if batch.ndim == 3:
            batch = batch[:, None].expand(-1, generator.input_planes, -1, -1)
        output[start : start + at_once] = _seen_from(view, generator, batch).cpu().numpy()
    return output


def translate_stack(
    generator: Generator,
    stack: np.ndarray,
    slice_mm: float,
    indices: np.ndarray | None = None,
    view: View = PLAIN,
) -> np.ndarray:
    """Translate the slices of a stack that have these numbers, or all, each with its neighbours."""
    indices = np.arange(len(stack)) if indices is None else indices
    made = np.empty((len(indices), *stack.shape[-2:]), np.float32)
    for start in range(0, len(indices), SLICES_GATHERED):
        part = slice(start, start + SLICES_GATHERED)
        slices = with_neighbours(stack, indices[part], generator.context_mm, slice_mm)
        made[part] = translate_slices(generator, slices, view)
    return made


def _seen_from(view: View, generator: Generator, slices: Tensor) -> Tensor:
    if view == PLAIN:
        return apply(generator, slices)
    changed = (slices.flip(-1) if view.mirrored else slices).add(1).mul_(view.gain).sub_(1)
    made = apply(generator, F.pad(changed, (view.shift, 0, view.shift, 0), mode="replicate"))
    made = made[:, view.shift :, view.shift :]
    return made.flip(-1) if view.mirrored else made
