"""The networks, their optimisers, and one step of learning."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from unest.devices import computes_bfloat16, place
from unest.training.feed import Feed
from unest.training.method import Phase, Term
from unest.training.methods import METHODS
from unest.training.step import Networks, Step


class Trainer:
    def __init__(self, feed: Feed) -> None:
        self.feed, self.settings, self.device = feed, feed.settings, feed.device
        self.method = METHODS[self.settings.method]
        self.weights = {term.name: term.weight for term in self.method.terms} | self.settings.weights
        self.terms = [
            term for term in self.method.terms if self.weights[term.name] and term.applies(feed.roles)
        ]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.settings.seed)
            self.networks = Networks(self.settings, teachers=self.method.simulates, pool=self.method.pool)
        place(self.networks, self.device)
        self.mixed = self.settings.precision == "auto" and computes_bfloat16(self.device)
        self.optimisers = [
            *self.method.optimisers(
                self.networks.generators.parameters(), torch.bfloat16 if self.mixed else torch.float32
            ),
            torch.optim.Adam(self.networks.discriminators.parameters(), betas=(0.5, 0.999), foreach=True),
        ]
        self._learning = [weight for weight in self.networks.parameters() if weight.requires_grad]
        self._parts = feed.in_parts()
        self._run: nn.Module = self.networks
        if feed.share.processes > 1:
            # Which networks a step uses depends on the step.
            self._run = DistributedDataParallel(self.networks, find_unused_parameters=True)

    def step(self, number: int, progress: float, phase: Phase) -> dict[str, float] | None:
        """Learn from one batch. Return the losses, or None, with nothing changed, if they were not finite."""
        terms = [
            term for term in self.terms if term.phase in (None, phase) and number % term.every == term.offset
        ]
        for weight in self._learning:
            weight.grad = None
        values: list[Tensor] = []
        for feed in self._parts:
            step = Step(number, self.networks, feed, steered=number < self.method.steered_steps)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
                total = self._run(partial(self._total, step, terms, values))
            if not total.requires_grad:
                return {}
            (total / len(self._parts)).backward()
        # Every process has the same gradients by now, so all of them decide alike.
        if not nn.utils.clip_grad_norm_(
            self._learning, self.method.longest_gradient, foreach=self.device.type != "mps"
        ).isfinite():
            return None
        self._update(number, progress, phase)
        means = torch.stack(values).view(len(self._parts), -1).mean(0).tolist()
        return dict(zip((term.name for term in terms), means, strict=True))

    def _total(self, step: Step, terms: Sequence[Term], values: list[Tensor]) -> Tensor:
        total = torch.zeros((), device=self.device)
        for term in terms:
            value = term.loss(step).float()
            total = total + self.weights[term.name] * value
            values.append(value.detach())
        return total

    @torch.no_grad()
    def _update(self, number: int, progress: float, phase: Phase) -> None:
        method = self.method
        schedule = min(1, (number + 1) / max(1, method.ramp_steps), (1 - progress) / (1 - method.decay_from))
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.settings.learning_rate * schedule
            optimiser.step()
        # Early weights are so poor that the average must forget them sooner.
        kept = min(method.averaging, number / (number + 10))
        _move_towards(self.networks.averaged, self.networks.generators, 1 - kept)
        if phase == "warm start" and self.networks.teachers:
            _move_towards(self.networks.teachers, self.networks.averaged, 1)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"networks.{name}": value for name, value in self.networks.state_dict().items()}
        if self.feed.contrast:
            tensors |= {f"contrast.{name}": value for name, value in vars(self.feed.contrast).items()}
        for index, optimiser in enumerate(self.optimisers):
            for weight, entries in optimiser.state_dict()["state"].items():
                tensors |= {f"optimisers.{index}.{weight}.{name}": value for name, value in entries.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.networks.load_state_dict(under("networks", tensors))
        for index, optimiser in enumerate(self.optimisers):
            weights = optimiser.param_groups[0]["params"]
            state: dict[int, dict[str, Tensor]] = {}
            for key, value in under(f"optimisers.{index}", tensors).items():
                number, name = key.split(".")
                weight = weights[int(number)]
                # A file keeps no memory layout, and rounding depends on it.
                laid_out = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
                state.setdefault(int(number), {})[name] = laid_out
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def _move_towards(follower: nn.Module, leader: nn.Module, share: float) -> None:
    weights: list[Tensor] = list(follower.parameters())
    torch._foreach_lerp_(weights, list(leader.parameters()), share)
    for own, leading in zip(follower.buffers(), leader.buffers(), strict=True):
        own.copy_(leading)


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors whose dotted names start with `prefix`, without it."""
    return {
        name.removeprefix(f"{prefix}."): value
        for name, value in tensors.items()
        if name.startswith(f"{prefix}.")
    }
