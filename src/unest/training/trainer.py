"""The networks, their optimisers, and one step of learning."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from unest.devices import computes_bfloat16, place
from unest.tensor_files import Tensors, prefixed, under
from unest.training.data.loader import Loader
from unest.training.distributed import Processes
from unest.training.methods import METHODS
from unest.training.networks import Networks
from unest.training.step import Step


class Trainer:
    def __init__(
        self,
        loader: Loader,
        processes: Processes,
        scratch: Path,
        stored: Tensors,
        first_weights: Sequence[Tensors] = (),
    ) -> None:
        """`stored` is what `tensors` returned. A new run has none, and may have each generator's weights."""
        self.loader, self.settings, self.device = loader, loader.settings, loader.device
        self.method = METHODS[self.settings.method]
        self.weights = {term.name: term.weight for term in self.method.all_terms} | self.settings.weights
        self.terms = [term for term in self.method.all_terms if self.weights[term.name]]
        adversarial = any(term.adversarial for term in self.terms)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.settings.seed)
            self.networks = Networks(self.settings, adversarial=adversarial, pool=self.method.pool)
        for side, first in enumerate(first_weights):
            self.networks.generators[side].load_state_dict(first)
            self.networks.averaged[side].load_state_dict(first)
        place(self.networks, self.device)
        self.mixed = self.settings.precision == "auto" and computes_bfloat16(self.device)
        self.optimisers = self.method.optimisers(self.networks.generators.parameters())
        if adversarial:
            weights = self.networks.discriminators.parameters()
            self.optimisers.append(torch.optim.Adam(weights, betas=(0.5, 0.999), foreach=True))
        if stored:
            self._restore(stored)
        self.state = self.method.state(loader, self.networks.averaged, processes, scratch)
        self.state.start(under("method", stored))
        self._learning = [weight for weight in self.networks.parameters() if weight.requires_grad]
        averaged, learning = self.networks.averaged, self.networks.generators
        self._averaged_weights: tuple[list[Tensor], list[Tensor]] = (
            list(averaged.parameters()),
            list(learning.parameters()),
        )
        self._averaged_buffers = list(zip(averaged.buffers(), learning.buffers(), strict=True))
        self._parts = loader.in_parts()
        self._parallel = None
        if processes.shard.count > 1:
            # Which networks a step uses depends on the step.
            self._parallel = DistributedDataParallel(self.networks, find_unused_parameters=True)

    def step(self, number: int, progress: float) -> dict[str, float] | None:
        """Learn from one batch. Return the losses, or None, with nothing changed, if they were not finite."""
        for weight in self._learning:
            weight.grad = None
        logged = []
        for loader in self._parts:
            step = Step(number, self.networks, loader, self.state)
            # The processes exchange gradients once, after the last part.
            with (
                self._parallel.no_sync()
                if self._parallel and loader is not self._parts[-1]
                else nullcontext()
            ):
                with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
                    total = (self._parallel or self.networks)(partial(self._total, step))
                if not total.requires_grad:
                    return {}
                (total / len(self._parts)).backward()
            logged.append(torch.stack(list(step.logged.values())))
        length = nn.utils.clip_grad_norm_(
            self._learning, self.method.longest_gradient, foreach=self.device.type != "mps"
        )
        # The step's only wait for the device. Every process has the same gradients, so all decide alike.
        *losses, gradient = torch.cat([torch.stack(logged).mean(0), length[None]]).tolist()
        if not math.isfinite(gradient):
            return None
        self._update(number, progress)
        return dict(zip(step.logged, losses, strict=True))

    def _total(self, step: Step) -> Tensor:
        total = torch.zeros((), device=self.device)
        for term in self.terms:
            if term.when(step):
                value = term.loss(step).float()
                total = total + self.weights[term.name] * value
                step.logged[term.name] = value.detach()
        return total

    @torch.no_grad()
    def _update(self, number: int, progress: float) -> None:
        method = self.method
        schedule = min(1, (number + 1) / max(1, method.ramp_steps), (1 - progress) / (1 - method.decay_from))
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.settings.learning_rate * schedule
            optimiser.step()
        # Early weights are so poor that the average must forget them sooner.
        kept = min(method.averaging, number / (number + 10))
        torch._foreach_lerp_(*self._averaged_weights, 1 - kept)
        for own, leading in self._averaged_buffers:
            own.copy_(leading)

    def tensors(self) -> Tensors:
        tensors = prefixed("networks", self.networks.state_dict()) | prefixed("method", self.state.tensors())
        for index, optimiser in enumerate(self.optimisers):
            for weight, entries in optimiser.state_dict()["state"].items():
                tensors |= prefixed(f"optimisers.{index}.{weight}", entries)
        return tensors

    def _restore(self, tensors: Tensors) -> None:
        self.networks.load_state_dict(
            {name: tensors[f"networks.{name}"] for name in self.networks.state_dict()}
        )
        for index, optimiser in enumerate(self.optimisers):
            weights = optimiser.param_groups[0]["params"]
            state: dict[int, Tensors] = {}
            for key, value in under(f"optimisers.{index}", tensors).items():
                number, name = key.split(".")
                weight = weights[int(number)]
                # A file keeps no memory layout, and rounding depends on it.
                laid_out = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
                state.setdefault(int(number), {})[name] = laid_out
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
