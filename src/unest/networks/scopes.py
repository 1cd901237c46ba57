"""Which tokens attend to which.

A route says which tokens it serves, and which keys each one sees. Its shapes follow from the slices' size
alone, so a GPU never waits for a count, and it needs no tokens × tokens mask.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Scope = Literal["dual", "split", "global", "local", "none"]
"""`dual` is structural attention. `split` is the paper's FG-S + BG-S: background sees all background."""

BRANCHES: dict[Scope, int] = {"dual": 2, "split": 2, "global": 1, "local": 1, "none": 0}


@dataclass(frozen=True)
class Group:
    """The chosen tokens of a slice attend to each other."""

    chosen: Tensor
    """(slices, tokens)."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Mix (slices, tokens, heads, channels) values."""
        # An empty group sees everything, so that softmax is finite. Nobody reads its result.
        visible = self.chosen | ~self.chosen.any(1, keepdim=True)
        query, key, value = (part.transpose(1, 2) for part in (query, key, value))
        return F.scaled_dot_product_attention(query, key, value, visible[:, None, None]).transpose(1, 2)


@dataclass(frozen=True)
class Windows:
    """Each chosen token attends to the window centred on it, whatever that holds."""

    chosen: Tensor
    neighbours: Tensor
    """(tokens, window area): the tokens' numbers, and -1 beyond the slice's edges."""

    @classmethod
    def of(cls, chosen: Tensor, reach: int) -> "Windows":
        _, rows, columns = chosen.shape
        numbers = torch.arange(rows * columns, device=chosen.device).view(rows, columns)
        numbers, side = F.pad(numbers, (reach,) * 4, value=-1), range(2 * reach + 1)
        shifted = [numbers[y : y + rows, x : x + columns] for y in side for x in side]
        return cls(chosen.flatten(1), torch.stack(shifted, dim=-1).flatten(0, 1))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Mix (slices, tokens, heads, channels) values."""
        logits = (query[:, :, None] * self._around(key)).sum(4) * query.shape[-1] ** -0.5
        weights = logits.masked_fill(self.neighbours[..., None] < 0, -torch.inf).softmax(2)
        return (weights[..., None].to(value.dtype) * self._around(value)).sum(2)

    def _around(self, tokens: Tensor) -> Tensor:
        # index_select has a much faster backward pass than indexing.
        picked = tokens.contiguous().index_select(1, self.neighbours.flatten().clamp(min=0))
        return picked.unflatten(1, (tokens.shape[1], -1))


Route = Group | Windows


def routes(scope: Scope, foreground: Tensor, window: int) -> list[Route]:
    """Return one route for each attention branch, given (slices, rows, columns) booleans.

    Under `dual`, anatomy sees all anatomy. Background sees its neighbours, which is how the two exchange
    information.
    """
    everything = torch.ones_like(foreground)
    match scope:
        case "dual":
            return [Group(foreground.flatten(1)), Windows.of(~foreground, window // 2)]
        case "split":
            return [Group(foreground.flatten(1)), Group(~foreground.flatten(1))]
        case "global":
            return [Group(everything.flatten(1))]
        case "local":
            return [Windows.of(everything, window // 2)]
        case "none":
            return []
