"""A method is data: a generator, losses and a schedule, for the one training loop."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from unest.networks.generator import GeneratorSettings
from unest.training.contrast import Roles
from unest.training.step import Step

Phase = Literal["warm start", "real scans"]


@dataclass(frozen=True)
class Term:
    name: str
    loss: Callable[[Step], Tensor]
    weight: float
    phase: Phase | None = None
    """None is both."""
    every: int = 1
    """A costly loss is computed only in every so many steps."""
    offset: int = 0
    applies: Callable[[Roles], bool] = lambda roles: True


@dataclass(frozen=True, kw_only=True)
class Method:
    generator: GeneratorSettings
    terms: tuple[Term, ...]
    optimisers: Callable[[Iterable[nn.Parameter], torch.dtype], list[torch.optim.Optimizer]]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings that apply unless the user sets them."""
    gpu_defaults: Mapping[str, Any] = field(default_factory=dict)

    ramp_steps: int = 0
    decay_from: float
    """The share of the budget after which the learning rate falls linearly to 0."""
    averaging: float = 0
    """How much of the averaged weights remains after a step."""
    longest_gradient: float = torch.inf

    simulates: bool = False
    """Its losses need the fitted contrast, and the teacher that the warm start leaves."""
    chooses: bool = False
    """It keeps the checkpoint that is judged best, not the last."""
    pool: int = 0
    """How many earlier outputs each discriminator may be shown again."""
    steered_steps: int = 0
    """For so many steps the true mask steers attention instead of the predicted one."""
