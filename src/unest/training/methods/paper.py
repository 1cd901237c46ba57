"""UNest as published (Phan et al., 2024). Where the paper is silent, the authors' released code decides."""

from dataclasses import replace
from functools import partial

from unest.networks.unest import PAPER_SIZE
from unest.training import losses
from unest.training.method import Term
from unest.training.methods.cyclegan import ADVERSARIAL, CYCLE, CYCLEGAN, IDENTITY, adversarial

SMOOTHED_TERMS = (replace(ADVERSARIAL, loss=partial(adversarial, labels=(0.9, 0.1))), CYCLE, IDENTITY)
MATCHED_SLICES = {**CYCLEGAN.defaults, "sampling": "matched slices"}

PAPER = replace(
    CYCLEGAN,
    generator=PAPER_SIZE,
    terms=(*SMOOTHED_TERMS, Term("mask", losses.mask, 1)),
    defaults={**MATCHED_SLICES, "masks": "sam"},
    steered_steps=3000,
)
