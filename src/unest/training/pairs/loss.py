"""What pairs ask of any generator."""

from typing import cast

import torch
from torch import Tensor

from unest.training.networks import SIDES
from unest.training.step import Step


def has_pairs(step: Step) -> bool:
    return bool(step.loader.pairs[0])


def paired(step: Step) -> Tensor:
    return torch.stack([_error(step, side) for side in SIDES]).sum()


def _error(step: Step, side: int) -> Tensor:
    """Crops of a pair have the same person's other scan as their target."""
    real = step.crops(step.loader.pairs[side], f"pairs {side}")
    error = step.generate(side, real.planes, real).image - cast(Tensor, real.target)[:, :1]
    return (error.abs() * cast(Tensor, real.weight)[:, :1]).mean()
