"""The Structural Transformer block: equations 8 to 13 of the paper."""

from typing import cast

import torch
from torch import Tensor, nn

from unest.networks.scopes import Route


class Attention(nn.Module):
    """Multi-head attention for the tokens of one route. No other token is projected."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_shape = (heads, width // heads)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Tensor, route: Route) -> Tensor:
        # In half precision a CPU compiles and keeps a kernel for each new number of tokens, and is slower.
        with torch.autocast("cpu", enabled=False):
            tokens = tokens.float() if tokens.is_cpu else tokens
            return self.merge(route.attend(*self._projected(tokens, route)).flatten(1))

    @torch.enable_grad()
    def weights(self, tokens: Tensor, route: Route, token: int) -> Tensor:
        """Return the share of one query's attention that each token gets, averaged over the heads."""
        query, key, value = self._projected(tokens, route)
        # A mix is linear in the values, so its gradient is the weights that the route really used.
        probe = torch.zeros_like(value, requires_grad=True)
        (shares,) = torch.autograd.grad(route.attend(query, key, probe)[route.queries == token].mean(), probe)
        return tokens.new_zeros(len(tokens)).index_add(0, route.keys, shares.sum((1, 2)))

    def _projected(self, tokens: Tensor, route: Route) -> tuple[Tensor, Tensor, Tensor]:
        query = self.query(tokens.index_select(0, route.queries)).unflatten(1, self.head_shape)
        key_value = self.key_value(tokens.index_select(0, route.keys)).unflatten(1, (2, *self.head_shape))
        key, value = key_value.unbind(1)
        return query, key, value


class StructuralBlock(nn.Module):
    def __init__(self, width: int, heads: int, mlp_width: int, branches: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width) if branches else nn.Identity()
        self.branches = nn.ModuleList(Attention(width, heads) for _ in range(branches))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, mlp_width), nn.GELU(), nn.Linear(mlp_width, width)
        )

    def forward(self, tokens: Tensor, routes: list[Route]) -> Tensor:
        """Update (tokens, width), each token by the one route that has it as a query."""
        normed = self.attention_norm(tokens)
        for branch, route in zip(self.branches, routes, strict=True):
            tokens = tokens.index_add(0, route.queries, branch(normed, route).to(tokens.dtype))
        return tokens + self.mlp(tokens)

    def weights(self, tokens: Tensor, routes: list[Route], token: int) -> list[Tensor]:
        """Return `Attention.weights` for the route that has this token as a query, if one has."""
        return [
            cast(Attention, branch).weights(self.attention_norm(tokens), route, token)
            for branch, route in zip(self.branches, routes, strict=True)
            if token in route.queries
        ]
