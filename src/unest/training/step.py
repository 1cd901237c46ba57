"""One training step's view of the networks and the data. Whatever two losses share is computed once."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from unest.networks.generator import Generated
from unest.training.feed import Feed
from unest.training.pool import Pool
from unest.training.sampling import Crops
from unest.training.settings import Settings

Value = TypeVar("Value")

SIDES = (0, 1)


class Networks(nn.Module):
    """Generator 0 translates the source to the target, and discriminator 0 knows the source."""

    def __init__(self, settings: Settings, *, teachers: bool, pool: int) -> None:
        super().__init__()
        self.generators = nn.ModuleList(settings.generator.build() for _ in range(2))
        self.averaged = deepcopy(self.generators).requires_grad_(False).eval()
        self.teachers = deepcopy(self.averaged) if teachers else nn.ModuleList()
        """The averaged generators as the warm start left them."""
        self.discriminators = nn.ModuleList(settings.discriminator.build() for _ in range(2))
        self.pools = nn.ModuleList(Pool(pool, settings.crop) for _ in range(2 if pool else 0))

    def forward(self, losses: Callable[[], Tensor]) -> Tensor:
        """DistributedDataParallel learns from a forward pass which gradients to wait for."""
        return losses()


class Step:
    def __init__(self, number: int, networks: Networks, feed: Feed, *, steered: bool = False) -> None:
        self.number, self.networks, self.feed, self.steered = number, networks, feed, steered
        self.guide, self.imitated = feed.roles.guide, 1 - feed.roles.guide
        self.foregrounds: list[tuple[Tensor, Tensor]] = []
        """The logits and the true body of every pass so far."""
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def real(self, side: int) -> Crops:
        return self.once(("real", side), lambda: self.feed.crops(self.number, side))

    def generate(self, side: int, image: Tensor, anatomy: Crops) -> Generated:
        """Translate `image` from `side` with the generator that is learning. `anatomy` has its body."""
        body = anatomy.foreground
        made: Generated = self.networks.generators[side](image, body if self.steered else None)
        if made.foreground is not None:
            self.foregrounds.append((made.foreground, body))
        return made

    def translated(self, side: int) -> Generated:
        real = self.real(side)
        return self.once(("translated", side), lambda: self.generate(side, real.image, real))

    def returned(self, side: int) -> Generated:
        """Return the real crops of `side`, translated there and back."""
        return self.once(
            ("returned", side), lambda: self.generate(1 - side, self.translated(side).image, self.real(side))
        )

    def from_pool(self, side: int, made: Tensor) -> Tensor:
        """Swap some translations to `side` for earlier ones."""
        if not self.networks.pools:
            return made.detach()
        return self.networks.pools[side](made, self.feed.dice(self.number, f"pool {side}"))

    @torch.no_grad()
    def averaged(self, side: int, image: Tensor) -> Tensor:
        """Translate crops with the averaged generator, which is steadier, and which learns nothing."""
        return self.networks.averaged[side](image).image
