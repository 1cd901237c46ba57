"""Smooth a translation across its slices. A network takes them one at a time, which leaves stripes.

Two slices' translations are mixed only where their inputs are alike, so an edge or a small lesion stays.
"""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unest.networks.inference import neighbour_steps

Steps = TypeVar("Steps", int, Tensor)

ALIKE = 0.09
"""The mean difference of two inputs, in the networks' range, at which they mix a third as much."""
PATCH_PIXELS = 4
HALVINGS = 3
SLICES_AT_ONCE = 16


def halved(farthest: Steps) -> list[Steps]:
    """Return ever nearer steps, as each one misses the stripes that it is a multiple of."""
    return [farthest // 2**count for count in range(HALVINGS)]


def smoothed(made: Tensor, given: Tensor, steps: list[int] | list[Tensor]) -> Tensor:
    """Mix (slices, rows, columns) with the slices that lie each of `steps` away, in turn.

    `given` is the input, as (slices, channels, rows, columns).
    """
    own = torch.arange(made.shape[0])
    for step in steps:
        above = torch.minimum(own + step, own[-1:])
        difference = F.avg_pool2d((given[above] - given).abs_(), PATCH_PIXELS, ceil_mode=True)
        share = (-((difference.amax(1, keepdim=True) / ALIKE) ** 2)).clamp(min=-20).exp() / 3
        share = F.interpolate(
            share * (own + step == above).view(-1, 1, 1, 1), made.shape[1:], mode="bilinear"
        )
        gained = (made[above] - made).mul_(share[:, 0])
        # What one slice gains the other loses. The last slice gains nothing, and stands in for none.
        made = made + gained - gained[torch.where(own >= step, own - step, own[-1:])]
    return made


def smoothed_stack(made: np.ndarray, given: np.ndarray, smoothing_mm: float, slice_mm: float) -> np.ndarray:
    """As `smoothed`, up to a distance in mm, and a few slices at a time."""
    steps = [step for step in halved(neighbour_steps([smoothing_mm], slice_mm)[-1]) if 0 < step < len(made)]
    if not steps:
        return made
    result, reach = np.empty_like(made), sum(steps)
    for start in range(0, len(made), length := max(SLICES_AT_ONCE, 4 * reach)):
        first, last = max(0, start - reach), start + length + reach
        part, inputs = (torch.tensor(own[first:last], dtype=torch.float32) for own in (made, given))
        result[start : start + length] = smoothed(part, inputs, steps)[start - first :][:length]
    return result
