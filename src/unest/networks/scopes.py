"""Which tokens attend to which.

Tokens are numbered through the whole batch. A route lists some of them as queries and says which keys
each one sees, so that attention costs what it attends to and needs no tokens × tokens mask.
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

    queries: Tensor
    keys: Tensor
    seats: Tensor
    """(slices, largest group): each slice's tokens as positions in `queries`, padded to one length."""
    taken: Tensor
    """Where in the flattened `seats` each query sits."""
    visible: Tensor

    @classmethod
    def of(cls, chosen: Tensor) -> "Group":
        chosen = chosen.flatten(1)
        members = chosen.flatten().nonzero()[:, 0]
        rank = chosen.long().cumsum(1)
        count = chosen.long().sum(1, keepdim=True)
        # Two seats at least, as the ONNX exporter treats a length of 1 apart.
        largest = count.max().clamp(min=2).item()
        torch._check(largest >= 2)
        seat = torch.arange(largest, device=chosen.device)
        # A slice with an empty group keeps one seat, whose result nobody reads, so that softmax is finite.
        visible = seat < count.clamp(min=1)
        seats = (count.cumsum(0) - count + seat).clamp(max=members.shape[0])
        first_seat = torch.arange(chosen.shape[0], device=chosen.device)[:, None] * seat.shape[0]
        return cls(members, members, seats, (first_seat + rank - 1).flatten()[members], visible)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Mix (tokens, heads, channels) values, one row for each query."""

        def seated(rows: Tensor) -> Tensor:
            with_spare = F.pad(rows, (0, 0, 0, 0, 0, 1))
            return _pick(with_spare, self.seats).transpose(1, 2)

        mixed = F.scaled_dot_product_attention(
            seated(query), seated(key), seated(value), attn_mask=self.visible[:, None, None]
        )
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, self.taken)


@dataclass(frozen=True)
class Windows:
    """Each chosen token attends to the window centred on it, whatever that holds."""

    queries: Tensor
    keys: Tensor
    neighbours: Tensor
    """(queries, window area): positions in `keys`."""
    visible: Tensor

    @classmethod
    def of(cls, chosen: Tensor, reach: int) -> "Windows":
        _, rows, columns = chosen.shape
        side = 2 * reach + 1
        queries = chosen.flatten().nonzero()[:, 0]
        in_reach = F.max_pool2d(chosen[:, None].float(), side, 1, reach).flatten() > 0
        # Each key's position counted from 1, with 0 beyond the slice's edges.
        position = F.pad(in_reach.long().cumsum(0).view(chosen.shape), (reach,) * 4)
        shifted = [position[:, y : y + rows, x : x + columns] for y in range(side) for x in range(side)]
        neighbours = torch.stack(shifted, dim=-1).flatten(0, 2).index_select(0, queries)
        return cls(queries, in_reach.nonzero()[:, 0], (neighbours - 1).clamp(min=0), neighbours > 0)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Mix (tokens, heads, channels) values, one row for each query."""
        # Not axis -1, which older ONNX Runtimes fail to sum over where there is no query.
        logits = (query[:, None] * _pick(key, self.neighbours)).sum(3) * query.shape[-1] ** -0.5
        weights = logits.masked_fill(~self.visible[..., None], -torch.inf).softmax(1)
        return (weights[..., None].to(value.dtype) * _pick(value, self.neighbours)).sum(1)


Route = Group | Windows


def routes(scope: Scope, foreground: Tensor, window: int) -> list[Route]:
    """Return one route for each attention branch, given (slices, rows, columns) booleans.

    Under `dual`, anatomy sees all anatomy. Background sees its neighbours, which is how the two exchange
    information.
    """
    everything = torch.ones_like(foreground)
    match scope:
        case "dual":
            return [Group.of(foreground), Windows.of(~foreground, window // 2)]
        case "split":
            return [Group.of(foreground), Group.of(~foreground)]
        case "global":
            return [Group.of(everything)]
        case "local":
            return [Windows.of(everything, window // 2)]
        case "none":
            return []


def _pick(rows: Tensor, index: Tensor) -> Tensor:
    # index_select has a much faster backward pass than rows[index].
    return rows.index_select(0, index.flatten()).unflatten(0, (index.shape[0], index.shape[1]))
