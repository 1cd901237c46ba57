"""What a generator is asked to do. Each loss takes a step and returns a number."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unest.training.data.sampling import SKIN_MM, Crops
from unest.training.simulation.blur import blur
from unest.training.simulation.contrast import rise
from unest.training.simulation.field import beyond_the_field
from unest.training.step import Step

CYCLE_NOISE = 0.02
CLIPPED = 0.02
AIR_HU, SOFT_HU, WALL_MM = (-200, -600), 150, (24, 16)
DIM, DIMMEST = (0.3, 0.15), (0.12, 0.05)
"""Signals, where a scan's bright level is 1.33."""
RARE_WEIGHT = 2
"""Inner air looks like bone, and a dim wall like air. Both are so rare that they would be got wrong."""
BLUR_PIXELS, SHARP_SHARE = 1.0, 0.2
"""Other people's scans place a bone, but do not show its detail, so most of their error is blurred."""
BACK_TRANSLATES = (0.2, 0.6)
"""Never, and always, where atlases agree on these shares of the body. Limbs have 0.1, and heads 0.7."""


def simulated(step: Step) -> Tensor:
    """Recover the guide from a made-up scan of it."""
    guide = step.real(step.state.roles.guide)
    learnt = _back_translated(step, guide)
    made_up, truths = zip(
        *step.loader.timed(
            lambda: [
                simulator.pair(
                    guide,
                    step.random("tissues"),
                    step.random(f"scanner {channel}"),
                    None if channel else learnt,
                )
                for channel, simulator in enumerate(step.state.simulators)
            ]
        ),
        strict=True,
    )
    error, weight = _errors(step, _interleaved(made_up), truths[0], guide)
    return (error.abs() * weight).mean()


@torch.no_grad()
def _back_translated(step: Step, guide: Crops) -> Tensor | None:
    """The way back has learnt from real scans what no formula has, but is only as right as its targets."""
    if step.random("back").common.random() >= np.interp(step.state.trust, BACK_TRANSLATES, (0, 1)):
        return None
    generator = step.networks.averaged[step.state.roles.guide]
    slices = guide.tissue.flatten(0, 1)[:, None].expand(-1, generator.input_planes, -1, -1)
    return generator(slices).image.view_as(guide.tissue)


def registered(step: Step) -> Tensor:
    """Translate a real scan, under another scanner's shading and noise, to its target."""
    error, weight = _target_errors(step, _with_targets(step))
    return ((blur(error, BLUR_PIXELS).abs() + SHARP_SHARE * error.abs()) * weight).mean()


def paired(step: Step) -> Tensor:
    """As `registered`, where the target is the person's own scan."""
    error, weight = _target_errors(step, _with_own_targets(step))
    return (error.abs() * weight).mean()


def imitation(step: Step) -> Tensor:
    """Translate the guide as the fitted contrast does."""
    side = step.state.roles.guide
    typical = step.loader.timed(
        lambda: step.state.simulators[0].typical(step.real(side), step.random("imitation"))
    )
    return F.l1_loss(step.translated(side).image, typical)


def cycle(step: Step) -> Tensor:
    """Recover a real scan from its target."""
    return _way_back(step, _with_targets(step))


def paired_reverse(step: Step) -> Tensor:
    return _way_back(step, _with_own_targets(step))


def _way_back(step: Step, real: Crops) -> Tensor:
    """Noise keeps the way back from reading traces of the scan in its target."""
    rng = step.random("cycle")
    noise = sum(
        step.state.simulators[0].pattern(name, rng, 0, CYCLE_NOISE) for name in ("noise", "mottle", "shading")
    )
    there = cast(Tensor, real.target) + noise * real.body
    error = step.generate(step.state.roles.guide, there, real).image - real.image
    return (error.abs() * cast(Tensor, real.weight)[:, :1].clamp(max=1)).mean()


def _with_targets(step: Step) -> Crops:
    return step.crops(step.state.targets.scans, "targets")


def _with_own_targets(step: Step) -> Crops:
    return step.crops(step.state.pairs, "pairs")


def _target_errors(step: Step, real: Crops) -> tuple[Tensor, Tensor]:
    image = step.loader.timed(lambda: _rescanned(step, real))
    error, weight = _errors(step, image, cast(Tensor, real.target)[:, :1], real)
    return error, weight * cast(Tensor, real.weight)[:, :1]


def _rescanned(step: Step, real: Crops) -> Tensor:
    simulators, images = step.state.simulators, real.channels
    if step.state.roles.tells_air_from_bone:
        # Where fat is suppressed, a wall may be as dark as the air, and only the body's shape shows it.
        darker = simulators[0].pattern("shading", step.random("wall"), 0, 1.2).clamp_(max=0)
        darker = darker * _wall(step, cast(Tensor, real.target), real.depth)
        images = [(image + 1) * (darker * rise(image + 1, *DIM)).exp() - 1 for image in images]
    channels = enumerate(zip(simulators, images, strict=True))
    return _interleaved(
        [own.rescanned(image, real.depth, step.random(f"rescan {n}")) for n, (own, image) in channels]
    )


def _wall(step: Step, ct: Tensor, depth: Tensor) -> Tensor:
    """Return how far each pixel is soft tissue near the skin."""
    hu = step.state.roles.hu
    return ((ct + 1 > hu(-SOFT_HU)) & (ct + 1 < hu(SOFT_HU)) & (depth > 2)) * rise(depth, *WALL_MM)


def _interleaved(channels: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(channels), dim=2).flatten(1, 2)


def _errors(step: Step, image: Tensor, truth: Tensor, anatomy: Crops) -> tuple[Tensor, Tensor]:
    """Return each pixel's signed error, and its weight."""
    roles, depth = step.state.roles, anatomy.depth[:, :1]
    rng, shape = step.random("field"), anatomy.depth.shape
    # A further channel may end where the first goes on.
    outside, *own = (beyond_the_field(rng, shape, is_round=roles.is_cone_beam) for _ in step.state.simulators)
    image = image.masked_fill(_interleaved([outside, *(outside | other for other in own)]), -1)
    truth = truth.masked_fill(outside[:, :1], -1)
    error = step.generate(roles.imitated, image, anatomy).image - truth
    if (end := roles.plan.domains[roles.guide]).is_picture:
        # A window clips a picture, as it will the translation, so to overshoot black or white is no error.
        (_, black), (_, white) = end.intensity.knots
        error = error * torch.where(error > 0, truth < white - CLIPPED, truth > black + CLIPPED)
    if not roles.tells_air_from_bone:
        return error, torch.ones_like(error)
    air = rise(truth + 1, *map(roles.hu, AIR_HU)) * ((depth > SKIN_MM) & ~outside[:, :1])
    dim_wall = rise(image[:, :1] + 1, *DIMMEST) * _wall(step, truth, depth)
    return error, 1 + RARE_WEIGHT * (air + dim_wall)
