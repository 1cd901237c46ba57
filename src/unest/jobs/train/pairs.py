"""Align a run's pairs once, and leave out those that do not fit."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from unest.atomic import atomically
from unest.errors import InputError
from unest.jobs.train.sets import Names
from unest.prepare.store import Cohort, StoredScan
from unest.training.pairs.alignment import aligned

logger = logging.getLogger(__name__)

LEAST_LIKENESS, LEAST_LIKENESS_WITH_PET = 0.42, 0.1
DEVIATIONS, LEAST_GAP = 4, 0.17
"""Two people's heads are much alike, so a pair is also left out that lies so far below the others."""


@dataclass(frozen=True)
class Pairs:
    cohort: Cohort
    folder: Path
    names: Sequence[Names]

    @cached_property
    def _stored(self) -> list[dict[str, StoredScan]]:
        return self.cohort.named_scans(self.folder)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._stored[0])}

    def align(self, device: torch.device, on_progress: Callable[[float], None]) -> "Pairs":
        """Return those that fit. What an earlier start has aligned is not aligned again."""
        plan, scans, likeness = self.cohort.plan, self._stored, {}
        # The first and last pictures of a volume are often blank, and were not stored.
        names = [
            pair for pair in self.names if all(name in own for name, own in zip(pair, scans, strict=True))
        ]
        for done, pair in enumerate(names):
            on_progress(done / len(names))
            if not (record := self._path(pair, "likeness")).exists():
                both = [own[name] for name, own in zip(pair, scans, strict=True)]
                found = [aligned(both[n], both[1 - n], plan, n == plan.detailed_side, device) for n in (0, 1)]
                for side, one in enumerate(found):
                    np.save(
                        self._path(pair, side), torch.stack([one.target, one.trust], 1).half().cpu().numpy()
                    )
                with atomically(record) as partial:
                    np.save(partial, [one.likeness for one in found])
            likeness[pair] = np.load(record)
        has_pet = any(domain.modality == "pet" for domain in plan.domains)
        # The better direction of a true pair varies less than the worse, so it is compared with the others'.
        better = np.array([both.max() for both in likeness.values()])
        usual = np.median(better)
        limits = (
            LEAST_LIKENESS_WITH_PET if has_pet else LEAST_LIKENESS,
            usual - max(LEAST_GAP, DEVIATIONS * np.median(np.abs(better - usual))),
        )
        fitting = []
        for pair, found_both in likeness.items():
            if short := [
                (v, least) for v, least in zip(sorted(found_both), limits, strict=True) if v < least
            ]:
                logger.warning(
                    "the pair %s and %s is left out: once aligned, their detail correlates by %.2f, "
                    "below %.2f, so they may be of two people",
                    *(*pair, *short[0]),
                )
            else:
                fitting.append(pair)
        if not fitting:
            raise InputError("no pair could be aligned; give --pairs the same people under the same names")
        return replace(self, names=fitting)

    def scans(self, held_out: Collection[str], *, held: bool) -> list[list[StoredScan]]:
        """Return each side's scans with their targets: of the pairs that are held out, or of the others."""
        chosen = [pair for pair in self.names if (pair[0] in held_out) == held]
        return [
            [own[pair[side]].with_target(self._path(pair, side)) for pair in chosen]
            for side, own in enumerate(self._stored)
        ]

    def _path(self, pair: Names, part: int | str) -> Path:
        return self.folder / f"pair-{self._numbers[pair[0]]}-{part}.npy"
