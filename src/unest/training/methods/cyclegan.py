"""CycleGAN (Zhu et al., 2017), with the optimiser and schedule that the UNest paper gives every method."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unest.networks.resnet import ResNetSettings
from unest.training.adversarial import least_squares_game
from unest.training.method import Method, Term
from unest.training.networks import SIDES
from unest.training.step import Step


def adversarial(step: Step, labels: tuple[float, float] = (1, 0)) -> Tensor:
    games = []
    for side in SIDES:
        made, discriminator = step.translated(1 - side).image, step.networks.discriminators[side]
        earlier = step.from_pool(side, made)
        games.append(
            least_squares_game(discriminator, step.real(side).image, made, earlier, labels, caution=0.5)
        )
    fooling, telling = (torch.stack(losses).sum() for losses in zip(*games, strict=True))
    step.logged["discriminator"] = telling
    return fooling


def cycle(step: Step) -> Tensor:
    return torch.stack([F.l1_loss(step.returned(side).image, step.real(side).image) for side in SIDES]).sum()


def identity(step: Step) -> Tensor:
    """Leave alone what is already of the kind that is wanted."""
    errors = [F.l1_loss(step.unchanged(side).image, step.real(side).image) for side in SIDES]
    return torch.stack(errors).sum()


def adam(parameters: Iterable[nn.Parameter]) -> list[torch.optim.Optimizer]:
    return [torch.optim.Adam(parameters, betas=(0.5, 0.999))]


ADVERSARIAL, CYCLE, IDENTITY = (
    Term("adversarial", adversarial, 1, adversarial=True),
    Term("cycle", cycle, 10),
    Term("identity", identity, 5),
)

METHOD = Method(
    generator=ResNetSettings(),
    terms=(ADVERSARIAL, CYCLE, IDENTITY),
    optimisers=adam,
    defaults={
        "sampling": "slices",
        "crop": 224,
        "batch": 16,
        "at_once": 1,
        "learning_rate": 1e-4,
        "precision": "float32",
        "discriminator": {"width": 64, "normalised": True},
    },
    gpu_defaults={"at_once": 4},
    decay_from=0.5,
    pool=50,
)
