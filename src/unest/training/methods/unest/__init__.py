"""The default: a compact UNest that learns from made-up pairs, and then from the real scans too."""

from functools import partial

from unest.networks.unest import UNestSettings
from unest.training.foreground import mask
from unest.training.method import Method, Term
from unest.training.methods.unest import losses
from unest.training.methods.unest.settings import WarmStartSettings
from unest.training.methods.unest.state import WarmStart
from unest.training.optimisers import muon_and_adam
from unest.training.step import Step

PAIRS_WORTH_HALF = 4
"""So many pairs get half of the steps on real scans. The simulation keeps its own, as only it is exact."""
REVERSE_EVERY = 4


def _is_real(step: Step) -> bool:
    return not step.state.is_warming and step.number % 2 == 1


def _is_paired(step: Step) -> bool:
    """Not in the warm start, before which pairs cannot be aligned closely."""
    count = len(step.loader.pairs[0])
    return _is_real(step) and step.random("source").common.random() < count / (count + PAIRS_WORTH_HALF)


def _is_registered(step: Step) -> bool:
    return _is_real(step) and not _is_paired(step)


def _reverses(step: Step, *, warming: bool) -> bool:
    """The way from the guide is the easier one, so it learns less often."""
    return step.number % REVERSE_EVERY == 1 and step.state.is_warming == warming and not _is_paired(step)


METHOD = Method(
    generator=UNestSettings(
        context_mm=(4,),
        smoothing_mm=3,
        activation="silu",
        square_root=True,
        notch=True,
    ),
    pair_terms=(
        Term("paired", losses.paired, 1, _is_paired),
        Term(
            "paired_reverse",
            losses.paired_reverse,
            1,
            lambda step: step.number % REVERSE_EVERY == 1 and _is_paired(step),
        ),
    ),
    terms=(
        Term("simulated", losses.simulated, 1, lambda step: not _is_real(step)),
        Term("registered", losses.registered, 1, _is_registered),
        Term("imitation", losses.imitation, 1, partial(_reverses, warming=True)),
        Term("cycle", losses.cycle, 1, partial(_reverses, warming=False)),
        # Left to its cycle, the way to PET learns to invent tumours.
        Term(
            "anchor",
            losses.imitation,
            1.5,
            lambda step: step.state.roles.is_coarse and _reverses(step, warming=False),
        ),
        Term("mask", mask, 0.02),
    ),
    state=WarmStart,
    settings=WarmStartSettings,
    optimisers=muon_and_adam,
    defaults={"crop": 128, "learning_rate": 4e-3},
    gpu_defaults={"batch": 16, "crop": 160, "learning_rate": 3e-3, "generator": {"preset": "large"}},
    ramp_steps=50,
    decay_from=0.4,
    averaging=0.99,
    longest_gradient=5,
    chooses=True,
)
