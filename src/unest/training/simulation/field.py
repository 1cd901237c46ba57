"""The edge of a field of view. Unless a network has seen tissue end so abruptly, it puts bone there."""

from collections.abc import Sequence

import torch
from torch import Tensor

from unest.training.data.random import Random

CUT_SHARE = 0.08


def beyond_the_field(rng: Random, shape: Sequence[int], *, is_round: bool) -> Tensor:
    """Return (examples, planes, rows, columns) that are true past an oblique edge, in a few examples.

    A cone beam's field is round, and often lies inside the body.
    """
    angle, place = rng.uniform(0, 2 * torch.pi), torch.linspace(-1, 1, shape[-1], device=rng.device)
    # The planes are the slice itself, and then its neighbours below and above in turn.
    planes = torch.arange(shape[1], device=rng.device)[:, None, None]
    sides = (1 - 2 * (planes % 2)) * (planes > 0)
    edge = rng.uniform(-0.3, 0.8) + sides * rng.uniform(-1, 1) ** 3 + 9 * (rng.uniform(0, 1) > CUT_SHARE)
    beyond = place * angle.cos() + place[:, None] * angle.sin() > edge
    if is_round:
        distance = torch.hypot(place - rng.uniform(-0.5, 0.5), place[:, None] - rng.uniform(-0.5, 0.5))
        beyond |= distance > rng.uniform(0.8, 2)
    return beyond
