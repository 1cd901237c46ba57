"""The examples of each step."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from unest.prepare.plan import Plan
from unest.prepare.store import StoredScan
from unest.training.data.random import Random, Shard
from unest.training.data.sampling import Crops, Cuts, cut_crops, cut_slices
from unest.training.settings import Settings

Examples = TypeVar("Examples")
Scans = Sequence[StoredScan]


class Loader:
    def __init__(
        self,
        scans: Sequence[Scans],
        plan: Plan,
        settings: Settings,
        shard: Shard,
        device: torch.device,
        pairs: Sequence[Scans] = ((), ()),
    ) -> None:
        """`scans` are the source's, then the target's. So are `pairs`, which each have a target."""
        self.scans, self.pairs, self.plan, self.settings = scans, pairs, plan, settings
        self.shard, self.device = shard, device
        self.seconds_waited = 0.0
        # On a CPU the networks already use every core, and a second thread would only interrupt them.
        self._ahead = None if device.type == "cpu" else ThreadPoolExecutor(2)
        self._coming: dict[str, tuple[int, Scans, Future[Cuts]]] = {}
        self._last: dict[str, int] = {}

    def in_parts(self) -> list["Loader"]:
        """Return loaders that share this one's examples equally, with no more in each than fits at once."""
        rank, processes = self.shard.rank, self.shard.count
        count = self.settings.batch // processes
        parts = next(
            n for n in range(1, count + 1) if not count % n and count // n <= (self.settings.at_once or count)
        )
        if parts == 1:
            return [self]
        shards = (Shard(rank + processes * part, processes * parts) for part in range(parts))
        return [
            Loader(self.scans, self.plan, self.settings, shard, self.device, self.pairs) for shard in shards
        ]

    def random(self, step: int, purpose: str) -> Random:
        return Random(self.settings.seed, step, purpose, self.settings.batch, self.shard, self.device)

    def crops(self, step: int, scans: Scans, purpose: str) -> Crops:
        """Return a step's examples from `scans`. Only this thread touches the device, as MPS demands."""
        if self._ahead is not None:
            coming = self._coming.get(purpose)
            ahead, self._last[purpose] = 2 * step - self._last.get(purpose, step - 1), step
            self._coming[purpose] = (ahead, scans, self._ahead.submit(self._cut, ahead, scans, purpose))
            if coming and coming[:2] == (step, scans):
                return self.timed(lambda: coming[2].result().on(self.device))
        return self.timed(lambda: self._cut(step, scans, purpose).on(self.device))

    def timed(self, make: Callable[[], Examples]) -> Examples:
        """Make examples in float32 and without gradients, and count the time as waiting."""
        start = time.perf_counter()
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            examples = make()
        self.seconds_waited += time.perf_counter() - start
        return examples

    def _cut(self, step: int, scans: Scans, purpose: str) -> Cuts:
        settings, rng = self.settings, self.random(step, purpose)
        if settings.sampling == "crops":
            return cut_crops(scans, rng, settings.crop, settings.generator.context_mm)
        places = self.random(step, "places").each() if settings.sampling == "matched slices" else None
        return cut_slices(scans, rng, settings.crop, settings.generator.context_mm, places)
