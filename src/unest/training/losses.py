"""What a generator is asked to do. Each loss takes a step and returns a number."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from unest.networks.applying import turned, turned_back
from unest.training.step import Step

CYCLE_NOISE = 0.02
SOFT_TISSUE_HU = (-200, 120)
SKIN_MM = 4.0


def simulated(step: Step) -> Tensor:
    """Recover the guide from a made-up scan of it."""
    guide = step.real(step.guide)
    made_up, truth = step.feed.made_up_pair(step.number, guide)
    return F.l1_loss(step.generate(step.imitated, made_up, guide).image, truth)


def imitation(step: Step) -> Tensor:
    """Translate the guide as the fitted contrast does."""
    return F.l1_loss(
        step.translated(step.guide).image, step.feed.typical_imitation(step.number, step.real(step.guide))
    )


def cycle(step: Step) -> Tensor:
    """Recover a real scan of the imitated side from its translation.

    Only the way back learns, and from a noisy copy: else the generators agree on a hidden code.
    """
    real, dice = step.real(step.imitated), step.feed.dice(step.number, "cycle")
    noise = sum(
        step.feed.simulator.pattern(name, dice, 0, CYCLE_NOISE) for name in ("noise", "mottle", "shading")
    )
    there = step.averaged(step.imitated, real.image) + noise * real.body
    return F.l1_loss(step.generate(step.guide, there, real).image, real.image)


def teacher(step: Step) -> Tensor:
    """Translate a shaded real scan as the warm start's model does the plain one, in two other orientations.

    The teacher stays fixed. A network soon tells real scans from made-up ones, and one that went on teaching
    itself would drift on the real ones with nothing to hold it.
    """
    image, fixed = step.real(step.imitated).image, step.networks.teachers[step.imitated]
    views = step.feed.dice(step.number, "views").common.choice(range(1, 8), 2, replace=False).tolist()
    with torch.no_grad():
        first, second = (turned_back(fixed(turned(image, view)).image, view) for view in views)
    return F.l1_loss(_shaded_translation(step), (first + second) / 2)


def outline(step: Step) -> Tensor:
    """Put the skin where the real scan has it: across its outline, rise from air as the guide's scans do."""
    made, rings = _shaded_translation(step), step.real(step.imitated).skin_rings()
    # Means over each ring, which leave the network free to place the edge within a pixel.
    gaps = ((made - step.feed.skin_profile) * rings).mean((2, 3))
    return gaps.abs().sum(1).mean()


def adversarial(step: Step) -> Tensor:
    """Make real scans of the imitated side pass for the guide's, by least squares."""
    judge = step.networks.discriminators[step.guide]
    made, real = _shaded_translation(step), step.real(step.guide).image
    if step.feed.roles.knows_tissues:
        # In soft tissue, looking real would mean adding CT's noise.
        made = torch.where(_near_bone_or_air(step, made.detach()), made, made.detach())
    return least_squares_game(judge, real, made, made.detach())


def least_squares_game(
    judge: nn.Module,
    real: Tensor,
    made: Tensor,
    shown: Tensor,
    labels: tuple[float, float] = (1, 0),
    caution: float = 1,
) -> Tensor:
    """Return the generator's loss for `made`. The same backward pass teaches the discriminator.

    It learns to give `real` and `shown` their `labels`, by a loss that is scaled by `caution`.
    """

    def off(scores: Tensor, label: float) -> Tensor:
        return (scores.float() - label).square().mean()

    frozen = {name: weight.detach() for name, weight in judge.named_parameters()}
    telling = caution * (off(judge(real), labels[0]) + off(judge(shown), labels[1]))
    return off(functional_call(judge, frozen, made), labels[0]) + telling - telling.detach()


def mask(step: Step) -> Tensor:
    """Teach the patch classifier where the body is (equation 6), in every pass that the step made."""
    losses = [
        F.binary_cross_entropy_with_logits(
            logits.float(), F.max_pool2d(body, body.shape[-1] // logits.shape[-1])
        )
        for logits, body in step.foregrounds
    ]
    return torch.stack(losses).mean() if losses else torch.zeros((), device=step.feed.device)


def _shaded_translation(step: Step) -> Tensor:
    """Translate real scans of the imitated side under another gain and bias field."""

    def translate() -> Tensor:
        real, dice = step.real(step.imitated), step.feed.dice(step.number, "shading")
        # The simulation has no such falloff, as the teacher is better for trusting an intensity.
        falloff = torch.exp(-step.feed.simulator.most.falloff * dice.uniform(-0.7, 1).clamp(min=0))
        shaded = step.feed.simulator.shaded((real.image + 1) * falloff, dice)
        return step.generate(step.imitated, shaded - 1, real).image

    return step.once("shaded", translate)


def _near_bone_or_air(step: Step, made: Tensor) -> Tensor:
    """Return the pixels of a translated real scan that are near bone or inner air, where that is known."""
    roles = step.feed.roles
    if not roles.knows_tissues or roles.is_coarse:
        return torch.zeros_like(made, dtype=torch.bool)
    air, bone = (roles.hu(value) - 1 for value in SOFT_TISSUE_HU)
    hard = (made > bone) | ((made < air) & (step.real(step.imitated).depth > SKIN_MM))
    return F.max_pool2d(hard.float(), 5, stride=1, padding=2) > 0
