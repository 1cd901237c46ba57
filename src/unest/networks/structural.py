"""The Structural Transformer block: equations 8 to 13 of the paper."""

from typing import cast

import torch
from torch import Tensor, nn

from unest.networks.scopes import Route


class Attention(nn.Module):
    """Multi-head attention along one route. A token that the route does not serve gets zeros."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_shape = (heads, width // heads)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Tensor, route: Route) -> Tensor:
        return self.merge(route.attend(*self._projected(tokens)).flatten(2)) * route.chosen[..., None]

    @torch.enable_grad()
    def weights(self, tokens: Tensor, route: Route, token: int) -> Tensor:
        """Return the share of a token's attention that each of its slice gets, averaged over the heads."""
        query, key, value = self._projected(tokens)
        # A mix is linear in the values, so its gradient is the weights that the route really used.
        probe = torch.zeros_like(value, requires_grad=True)
        (shares,) = torch.autograd.grad(route.attend(query, key, probe)[0, token].mean(), probe)
        return shares[0].sum((1, 2))

    def _projected(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        key, value = self.key_value(tokens).unflatten(2, (2, *self.head_shape)).unbind(2)
        return self.query(tokens).unflatten(2, self.head_shape), key, value


class StructuralBlock(nn.Module):
    def __init__(self, width: int, heads: int, mlp_width: int, branches: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width) if branches else nn.Identity()
        self.branches = nn.ModuleList(Attention(width, heads) for _ in range(branches))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, mlp_width), nn.GELU(), nn.Linear(mlp_width, width)
        )

    def forward(self, tokens: Tensor, routes: list[Route]) -> Tensor:
        """Update (slices, tokens, width), each token by the one route that serves it."""
        normed = self.attention_norm(tokens)
        for branch, route in zip(self.branches, routes, strict=True):
            tokens = tokens + branch(normed, route)
        return tokens + self.mlp(tokens)

    def weights(self, tokens: Tensor, routes: list[Route], token: int) -> list[Tensor]:
        """Return `Attention.weights` for the route that serves this token of the first slice, if one does."""
        return [
            cast(Attention, branch).weights(self.attention_norm(tokens), route, token)
            for branch, route in zip(self.branches, routes, strict=True)
            if route.chosen[0, token]
        ]
