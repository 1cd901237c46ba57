"""Randomness that depends on the seed and the step alone.

Nothing random has to be saved to resume a run, and each process of a distributed run draws for the whole
batch and keeps its share, so that together they see what one process would.
"""

import zlib
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np
import torch
from torch import Tensor

POOL_SIZE = 2**19


@dataclass(frozen=True)
class Shard:
    """Which part of every batch is this process's."""

    rank: int = 0
    count: int = 1


class Random:
    def __init__(
        self, seed: int, step: int, purpose: str, batch: int, shard: Shard, device: torch.device
    ) -> None:
        self.common = np.random.default_rng([seed, step, zlib.crc32(purpose.encode())])
        """For choices that hold for the whole batch."""
        self.count = len(range(batch)[shard.rank :: shard.count])
        self._batch, self._shard, self.device = batch, shard, device

    def each(self, *shape: int) -> np.ndarray:
        """Return (examples, *shape) numbers from 0 up to 1."""
        return self.common.random((self._batch, *shape))[self._shard.rank :: self._shard.count]

    def uniform(self, low: float, high: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        """Return (examples, *shape) numbers on the device, by default shaped to multiply crops."""
        count = self._batch * prod(shape)
        start = int(self.common.integers(POOL_SIZE - count))
        drawn = _pool(self.device)[start : start + count].view(self._batch, *shape)
        return (drawn[self._shard.rank :: self._shard.count] * (high - low)).add_(low)

    def choose(self, options: Tensor) -> Tensor:
        """Return one row of `options` for each example."""
        return options.index_select(0, self.uniform(0, len(options), ()).long().clamp_(max=len(options) - 1))


@cache
def _pool(device: torch.device) -> Tensor:
    """Numbers that lie on the device already, so that a draw copies nothing to it."""
    return torch.from_numpy(np.random.default_rng(0).random(POOL_SIZE, np.float32)).to(device)
