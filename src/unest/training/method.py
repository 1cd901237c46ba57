"""A method is data: a generator, losses, a schedule and its own settings, for the one training loop."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from unest.networks.generator import GeneratorSettings
from unest.training.pairs.loss import has_pairs, paired
from unest.training.settings import Settings
from unest.training.state import MethodState
from unest.training.step import Step


@dataclass(frozen=True)
class Term:
    name: str
    loss: Callable[[Step], Tensor]
    weight: float
    when: Callable[[Step], bool] = lambda step: True
    """Whether a step computes it."""
    adversarial: bool = False
    """It uses the discriminators, which exist only if some loss does."""


PAIRED = Term("paired", paired, 100, has_pairs)
"""The weight is pix2pix's, beside an adversarial loss of 1."""


@dataclass(frozen=True, kw_only=True)
class Method:
    generator: GeneratorSettings
    terms: tuple[Term, ...]
    pair_terms: tuple[Term, ...] = (PAIRED,)
    """The losses that `--pairs` adds."""
    optimisers: Callable[[Iterable[nn.Parameter]], list[torch.optim.Optimizer]]
    state: type[MethodState] = MethodState
    settings: type[Settings] = Settings
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Settings that apply unless the user sets them."""
    gpu_defaults: Mapping[str, Any] = field(default_factory=dict)

    ramp_steps: int = 0
    decay_from: float
    """The share of the budget after which the learning rate falls linearly to 0."""
    averaging: float = 0
    """How much of the averaged weights remains after a step."""
    longest_gradient: float = torch.inf

    chooses: bool = False
    """It keeps the checkpoint with the best validation, not the last."""
    pool: int = 0
    """How many earlier outputs each discriminator may be shown again."""

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return *self.pair_terms, *self.terms
