"""Muon (Jordan et al., 2024) for weight matrices and convolutions, and Adam for the rest.

It needs far fewer steps than Adam alone, and steps are what a laptop is short of. PyTorch's own Muon takes
no convolutions, and always computes in bfloat16, which many CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.87
NEWTON_SCHULZ = ((8.0172, -22.941, 16.6113), (3.6119, -2.6521, 0.5123), (2.661, -1.9451, 0.4357))
"""Odd quintics that, one after the other, bring 0.01 to 1 as near to 1 as they can (Amsel et al., 2025)."""
NARROWEST_MATRIX = 16
ADAM_LIKE_SIZE = 0.2
"""Scales an orthogonal update to the size of Adam's, so that both take one learning rate."""


def muon_and_adam(parameters: Iterable[nn.Parameter]) -> list[torch.optim.Optimizer]:
    matrices: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for weight in parameters:
        is_matrix = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= NARROWEST_MATRIX
        (matrices if is_matrix else rest).append(weight)
    adam = torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True)
    return [adam, Muon(matrices)] if matrices else [adam]


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        super().__init__(parameters, {"lr": 1e-3, "weight_decay": 0.01})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        (group,) = self.param_groups
        same_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                same_shape[weight.shape].append(weight)
        for weights in same_shape.values():
            directions = torch.stack([self._look_ahead(weight).flatten(1) for weight in weights])
            size = ADAM_LIKE_SIZE * max(directions.shape[1:]) ** 0.5
            for weight, update in zip(weights, _orthogonalised(directions), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.view(weight.shape), alpha=-group["lr"] * size)

    def _look_ahead(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Push each matrix's singular values towards 1.

    A convolution's matrix is far wider than tall, so the iteration runs on its small Gram matrix.
    """
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    gram = wide @ wide.mT
    largest = gram.norm(dim=(1, 2), keepdim=True) + 1e-20  # no singular value's square exceeds it
    gram, factors = gram / largest, list[Tensor]()
    for linear, cubic, quintic in NEWTON_SCHULZ:
        gram = factors[-1] @ gram @ factors[-1] if factors else gram
        factors.append(torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic))
        factors[-1].diagonal(dim1=1, dim2=2).add_(linear)
    product = reduce(torch.bmm, factors) * largest.rsqrt()
    return matrices @ product if tall else product @ matrices
