"""Which real scans have a target, and whose turn is next.

Targets are files beside the prepared slices, named by the step that made them. A checkpoint lists the ones
in use, so a run that goes on finds exactly those.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unest.atomic import atomically
from unest.prepare.store import StoredScan

SLICES_A_TURN = 8
"""A turn takes one volume, or so many pictures."""
STEPS_BETWEEN_TURNS = (40, 500)
PAUSE_GROWTH = 0.15
"""A translation changes fast at first and then slowly, so the pause is this share of the steps so far."""
FRESH_STEPS = 400
"""No scan gets another turn sooner."""
NONE = -1


class Target(NamedTuple):
    values: Tensor
    """(slices, rows, columns)."""
    weight: Tensor
    trusted: float = 0
    """The share of the body on which the atlases agree."""


def within_body(target: Tensor, translation: Tensor, depth: Tensor) -> Tensor:
    """Add nothing outside the scan's body: the other scan may go on where its field of view ends."""
    return torch.where(depth > 0, target, target.minimum(translation))


class Targets:
    def __init__(self, scans: Sequence[StoredScan], folder: Path, name: str, stored: Tensor | None) -> None:
        """Its files start with `name`. `stored` is what `saved` returned."""
        self._scans, self._folder, self._name = scans, folder, name
        self._made_at = np.full(len(scans), NONE)
        self._with_target: dict[int, StoredScan] = {}
        self.scans: list[StoredScan] = []
        """Those that have a target, as a layer."""
        for number, step in enumerate([] if stored is None else stored.tolist()):
            if self._path(number, step).exists():
                self.take(number, step)
        self._last_saved = self._made_at.copy()

    def due(self, step: int, steps_so_far: int) -> list[int]:
        """Return the numbers of the scans whose turn it is: those that have waited longest, if any."""
        pause = np.clip(PAUSE_GROWTH * steps_so_far, *STEPS_BETWEEN_TURNS)
        if self.scans and step - self._made_at.max() < pause:
            return []
        # Shuffled, as neighbours in name are often slices of one person.
        shuffled = np.random.default_rng(0).permutation(len(self._scans))
        due: list[int] = []
        for number in shuffled[self._made_at[shuffled].argsort(kind="stable")].tolist():
            is_fresh = self._made_at[number] != NONE and step - self._made_at[number] < FRESH_STEPS
            if is_fresh or sum(len(self._scans[other]) for other in due) >= SLICES_A_TURN:
                break
            due.append(number)
        return due

    def write(self, number: int, step: int, target: Target) -> None:
        with atomically(self._path(number, step)) as partial:
            np.save(partial, torch.stack(target[:2], dim=1).half().cpu().numpy())

    def take(self, number: int, step: int) -> None:
        """Start to use what `write` wrote, in any process."""
        self._made_at[number] = step
        self._with_target[number] = self._scans[number].with_target(self._path(number, step))
        self.scans = [scan for _, scan in sorted(self._with_target.items())]

    def saved(self) -> Tensor:
        """Return what a checkpoint keeps. Delete the files that neither it nor the one before it needs."""
        needed = {
            self._path(*made) for steps in (self._made_at, self._last_saved) for made in enumerate(steps)
        }
        for path in set(self._folder.glob(f"{self._name}-*.npy")) - needed:
            path.unlink()
        self._last_saved = self._made_at.copy()
        return torch.tensor(self._made_at)

    def _path(self, number: int, step: int) -> Path:
        return self._folder / f"{self._name}-{number}-{step}.npy"
