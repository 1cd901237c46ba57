"""The examples of each step."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from unest.prepare.plan import Plan
from unest.training.contrast import Contrast, Roles
from unest.training.dice import Dice, Share
from unest.training.sampling import Crops, draw_crops, draw_slices
from unest.training.settings import Settings
from unest.training.simulation import Simulator

PROFILE_CROPS = 1000
Examples = TypeVar("Examples")


class Feed:
    def __init__(
        self,
        scans: Sequence[Sequence[np.ndarray]],
        plan: Plan,
        contrast: Contrast | None,
        settings: Settings,
        share: Share,
        device: torch.device,
    ) -> None:
        self.scans, self.contrast, self.settings = scans, contrast, settings
        self.share, self.device = share, device
        self.roles = Roles(plan)
        self.seconds_waited = 0.0
        # On a CPU the networks already use every core, and a second thread would only interrupt them.
        self._ahead = None if device.type == "cpu" else ThreadPoolExecutor(2)
        self._coming: dict[int, tuple[int, Future[Crops]]] = {}

    @cached_property
    def simulator(self) -> Simulator:
        assert self.contrast, "only a method that simulates has a contrast"
        return Simulator(self.roles, self.contrast, self.settings.crop, self.settings.seed, self.device)

    @cached_property
    def skin_profile(self) -> Tensor:
        """The guide's mean in each of the body's outermost rings."""
        dice = Dice(self.settings.seed, 0, "skin", PROFILE_CROPS, Share(), self.device)
        crops = draw_crops(self.scans[self.roles.guide], dice, 32)
        rings = crops.skin_rings()
        return ((crops.image * rings).sum((0, 2, 3)) / rings.sum((0, 2, 3)).clamp(min=1))[:, None, None]

    def in_parts(self) -> list["Feed"]:
        """Return feeds that share this one's examples equally, with no more in each than fits at once."""
        rank, processes = self.share.rank, self.share.processes
        count = self.settings.batch // processes
        parts = next(
            n for n in range(1, count + 1) if not count % n and count // n <= (self.settings.at_once or count)
        )
        if parts == 1:
            return [self]
        shares = (Share(rank + processes * part, processes * parts) for part in range(parts))
        return [
            Feed(self.scans, self.roles.plan, self.contrast, self.settings, s, self.device) for s in shares
        ]

    def dice(self, step: int, purpose: str) -> Dice:
        return Dice(self.settings.seed, step, purpose, self.settings.batch, self.share, self.device)

    def crops(self, step: int, side: int) -> Crops:
        if self._ahead is None:
            return self._waiting_for(lambda: self._draw(step, side))
        expected, coming = self._coming.get(side, (None, None))
        self._coming[side] = (step + 1, self._ahead.submit(self._draw, step + 1, side))
        return self._waiting_for(
            coming.result if coming and expected == step else lambda: self._draw(step, side)
        )

    def made_up_pair(self, step: int, guide: Crops) -> tuple[Tensor, Tensor]:
        return self._waiting_for(lambda: self.simulator.pair(guide, self.dice(step, "simulation")))

    def typical_imitation(self, step: int, guide: Crops) -> Tensor:
        return self._waiting_for(lambda: self.simulator.typical(guide, self.dice(step, "imitation")))

    def _draw(self, step: int, side: int) -> Crops:
        dice = self.dice(step, f"crops {side}")
        if self.settings.sampling == "crops":
            return draw_crops(self.scans[side], dice, self.settings.crop)
        places = self.dice(step, "places").each() if self.settings.sampling == "matched slices" else None
        return draw_slices(self.scans[side], dice, self.settings.crop, places)

    def _waiting_for(self, make: Callable[[], Examples]) -> Examples:
        start = time.perf_counter()
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            examples = make()
        self.seconds_waited += time.perf_counter() - start
        return examples
