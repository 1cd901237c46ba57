"""The default: a compact UNest that learns from made-up pairs, and then from the real scans too."""

from unest.networks.unest import UNestSettings
from unest.training import losses
from unest.training.method import Method, Term
from unest.training.muon import muon_and_adam

UNEST = Method(
    generator=UNestSettings(),
    terms=(
        Term("simulated", losses.simulated, 1),
        Term("imitation", losses.imitation, 1, "warm start", every=4),
        Term("cycle", losses.cycle, 1, "real scans", every=2),
        # Left to its cycle, the way to PET learns to invent tumours.
        Term("anchor", losses.imitation, 3, "real scans", every=4, applies=lambda roles: roles.is_coarse),
        Term("teacher", losses.teacher, 0.5, "real scans", every=2, offset=1),
        Term("outline", losses.outline, 4, "real scans", every=2, offset=1),
        Term("adversarial", losses.adversarial, 0, "real scans", every=2, offset=1),
        Term("mask", losses.mask, 0.02),
    ),
    optimisers=muon_and_adam,
    gpu_defaults={
        "batch": 64,
        "crop": 96,
        "generator": {"channels": (64, 128), "width": 192, "heads": 6, "mlp_width": 768, "blocks": 4},
    },
    ramp_steps=50,
    decay_from=0.4,
    averaging=0.99,
    longest_gradient=5,
    simulates=True,
    chooses=True,
)
