"""Score and check the averaged generators on scans that they did not train on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from unest.checks import Check
from unest.checks.verdict import Tissues, amounts_check, order_check, outline_check, outline_dice
from unest.networks.generator import GeneratorSettings
from unest.networks.inference import with_neighbours
from unest.prepare.plan import Plan
from unest.prepare.store import StoredScan
from unest.prepare.subsets import some_of, spread_slices

PIXELS_LOOKED_AT = 400_000
SCANS_LOOKED_AT = 24
SMALL_NETWORK = 1_500_000
STRUCTURE_WEIGHT = 0.05
OUTLINE_WEIGHT = 0.2
TISSUE_WEIGHT = 0.5
UNPAIRED_TOLERANCE = 0.4
"""Without pairs, a score only shows a run that breaks down. A better model may score a tenth worse."""
PAIRED_TOLERANCE = 0.03
"""Pairs never align exactly, which favours the blur of an early model a little."""

Translate = Callable[[np.ndarray], np.ndarray]
"""From slices to slices, in the networks' range."""


@dataclass(frozen=True)
class Validation:
    score: float
    """Lower is better."""
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class AlignedPair:
    """Slices of both sides of one person, with their neighbours, and the body that both show."""

    sides: tuple[np.ndarray, np.ndarray]
    body: np.ndarray

    @classmethod
    def of(cls, source: StoredScan, context_mm: Sequence[float]) -> "AlignedPair":
        """Take a few slices of a source scan that has its own target."""
        body = (
            (source.depth > 0) & (source.layers["weight"][:, 0] > 0) & (source.layers["target"][:, 0] > -0.9)
        )
        chosen = spread_slices(body)
        first, second = (
            with_neighbours(source.layers[name], chosen, context_mm, source.slice_mm).astype(np.float32)
            for name in ("image", "target")
        )
        return cls((first, second), body[chosen])


class Sample:
    """A few slices of each of a few scans."""

    def __init__(self, scans: Sequence[StoredScan], generator: GeneratorSettings, share: float) -> None:
        chosen = some_of(scans, round(share * SCANS_LOOKED_AT))
        self.inputs, self.depths, canvas = [], [], generator.canvas
        for scan in chosen:
            count = max(
                1, int(share * PIXELS_LOOKED_AT) // (len(chosen) * max(scan.depth[0].size, canvas**2))
            )
            indices = spread_slices(scan.depth > 0, count)
            planes = with_neighbours(scan.image, indices, generator.context_mm, scan.slice_mm)
            self.inputs.append(planes.astype(np.float32))
            self.depths.append(scan.depth[indices].astype(np.float32))
        self.images = [planes[:, 0] for planes in self.inputs]

    def through(self, translate: Translate) -> list[np.ndarray]:
        return [translate(planes) for planes in self.inputs]

    def tissues(self, images: list[np.ndarray]) -> Tissues:
        return Tissues.pooled(images, self.depths)

    def gap(self, these: list[np.ndarray], those: list[np.ndarray]) -> float:
        """Return the mean absolute difference inside the body."""
        return float(np.abs(self.tissues(these).values - self.tissues(those).values).mean())

    def edge_correlation(self, outputs: list[np.ndarray]) -> float:
        """Are the output's edges where the input's are? A cycle can close without that."""
        own, made = (
            self.tissues([_edges(image) for image in images]).values for images in (self.images, outputs)
        )
        return float(np.corrcoef(own, made)[0, 1]) if own.std() * made.std() > 0 else 0.0


class Validator:
    def __init__(
        self,
        plan: Plan,
        held_out: Sequence[list[StoredScan]],
        everyone: Sequence[list[StoredScan]],
        pairs: Sequence[AlignedPair],
        generator: GeneratorSettings,
        share: float = 1,
    ) -> None:
        """It looks at `share` of the usual number of slices."""
        self.plan, self.pairs, self.scans, self.share = plan, pairs, everyone, share
        self.tolerance = PAIRED_TOLERANCE if pairs else UNPAIRED_TOLERANCE
        self.held_out, self.everyone = (
            [Sample(scans, generator, share) for scans in sides] for sides in (held_out, everyone)
        )
        self.real = [sample.tissues(sample.images) for sample in self.everyone]

    def __call__(self, side: int, translate: Translate, opposite: Translate) -> Validation:
        """Validate the direction that starts from `side`. `opposite` makes the first half of its cycle."""
        end = self.plan.domains[1 - side]
        sample, real = self.held_out[side], self.real[1 - side]
        outputs = sample.through(translate)
        if not all(np.isfinite(output).all() for output in outputs):
            return Validation(np.inf, (Check("Finite", False, "the output is not a number"),))
        dice = outline_dice([depth > 0 for depth in sample.depths], outputs, end, self.plan.pixel_mm)
        # Two or three people may differ much from the cohort in fat and bone, so everyone counts here.
        cohort = self.everyone[side].tissues(self.everyone[side].through(translate))
        checks = (
            outline_check(dice, self.plan.domains),
            order_check(cohort, real, end.label),
            amounts_check(cohort, real, end),
        )
        if self.pairs:
            return Validation(self._paired_error(translate, side), checks)
        flipped = sample.through(lambda planes: translate(planes[..., ::-1].copy())[..., ::-1])
        other = self.held_out[1 - side]
        score = (
            OUTLINE_WEIGHT * (1 - dice)
            + sample.gap(outputs, flipped)
            + other.gap(other.images, other.through(lambda image: translate(opposite(image))))
        )
        # A translation should leave smooth what its input does not show, though real scans are not.
        if side != self.plan.detailed_side:
            score += TISSUE_WEIGHT * cohort.distance_to(real)
            score += STRUCTURE_WEIGHT * (1 - sample.edge_correlation(outputs))
        return Validation(score, checks)

    def _paired_error(self, translate: Translate, side: int) -> float:
        """Return the mean absolute error in the output's unit."""
        restore = self.plan.domains[1 - side].intensity.restore
        errors = [
            np.abs(restore(translate(pair.sides[side])) - restore(pair.sides[1 - side][:, 0].copy()))[
                pair.body
            ].mean()
            for pair in self.pairs
        ]
        return float(np.mean(errors))


def affordable_share(generator: nn.Module) -> float:
    """On a CPU, all the usual slices would take a large network minutes."""
    weights = list(generator.parameters())
    size = sum(weight.numel() for weight in weights)
    return 1.0 if weights[0].is_cuda else float(np.clip(SMALL_NETWORK / size, 1 / 8, 1))


def _edges(image: np.ndarray) -> np.ndarray:
    return np.hypot(*(np.diff(image, axis=axis, append=image.take([-1], axis)) for axis in (1, 2)))
