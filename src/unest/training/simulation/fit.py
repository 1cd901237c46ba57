"""Learn the imitated side's contrast from scans of other people.

Anyone has skin, then fat, then muscle or bone, at about the same depths. So the right contrast is the one
that gives imitated scans the same histogram as real ones at every depth under the skin. Histograms of
local detail tell thin dark structures from thin bright ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unest.modalities import AIR_HU
from unest.prepare.appearance import DEEPEST_MM
from unest.prepare.plan import Plan
from unest.prepare.store import StoredScan
from unest.training.data.random import Random, Shard
from unest.training.data.sampling import Crops, cut_crops
from unest.training.simulation.blur import blur
from unest.training.simulation.contrast import BRIGHTEST, Contrast, Roles, tissue_signal
from unest.training.simulation.simulator import artefacts

CROP, CROPS_A_STEP, MANY_CROPS = 40, 48, 400
BAND_EDGES_MM = (0, 1.6, 3.1, 4.6, 7, 11, 16, DEEPEST_MM - 1, np.inf)
QUANTILES = torch.linspace(0.02, 0.98, 25)
FEWEST_PIXELS = 50
ROUGHNESS_WEIGHT = 0.005
DARKEST_TISSUE = 0.22
"""As a share of the brightest. Else the fit may make muscle black, and the model takes it for bone."""

TISSUE_KNOTS_HU = (-90, 22, 38, 50)
"""Fat, two for brain or tumour, and muscle."""
COARSE_KNOTS_HU = (-90, 20)
KNOT_PERCENTILES, COARSE_KNOT_PERCENTILES = (2, 10, 30, 50, 70, 90, 97, 99.7), (15, 85)
CLOSEST_KNOTS = 0.04
CONE_BEAM_KNOTS_HU = (-1000, -200, 200, 1500)

SCALARS = {
    # lowest, first guess, highest
    "edge_mm": (0.3, 2.0, 12.0),
    "skin_mm": (0.3, 1.0, 2.0),
    "marrow": (0.6, 1.0, 1.0),
    "lung": (0.01, 0.15, 2.0),
    "spread": (0.01, 0.08, 0.4),
    "fluid": (0.3, 1.0, 4.0),
    "rim": (0.25, 1.0, 4.0),
    "rim_mm": (4.0, 8.0, 14.0),
}
BRIGHTEST_LUNG = 0.2
"""On MR. Else bright lungs stand in for the organs that are brighter than their density says."""
LATE = {"rim", "rim_mm"}
"""Fitted only once the table is chosen: with them, a table that is upside down could fit as well."""


def fit_contrast(
    scans: Sequence[Sequence[StoredScan]], plan: Plan, seed: int, steps: int, channel: int = 0
) -> Contrast:
    """Start from rising, falling and peaked contrasts, and go on with the one that fits best."""
    fit = _Fit(scans, Roles(plan), seed, channel)
    if fit.roles.is_cone_beam:
        return fit.proportional()
    candidates = [fit.improved(start, steps // 5, 0.08, fixed=LATE) for start in fit.starts()]
    best = min(candidates, key=lambda contrast: float(fit.mismatch(contrast, 0, MANY_CROPS)))
    return fit.improved(best, steps * 2 // 5, 0.04, fixed=LATE if fit.roles.is_coarse else set())


class _Fit:
    def __init__(self, scans: Sequence[Sequence[StoredScan]], roles: Roles, seed: int, channel: int) -> None:
        self.scans, self.roles, self.seed = scans, roles, seed
        real, _ = self._draw(roles.imitated, 0, MANY_CROPS)
        self.real = real._replace(planes=real.channels[channel])
        self.wanted = _histograms(self.real.image + 1, self.real.depth)

    def _draw(self, side: int, step: int, count: int) -> tuple[Crops, Random]:
        rng = Random(self.seed, step, f"contrast {side}", count, Shard(), torch.device("cpu"))
        return cut_crops(self.scans[side], rng, CROP, plain=True).on(rng.device), rng

    def mismatch(self, contrast: Contrast, step: int, count: int) -> Tensor:
        crops, rng = self._draw(self.roles.guide, step, count)
        sigma = rng.uniform(*artefacts(self.roles).blur_mm) / self.roles.plan.pixel_mm
        signal = blur(tissue_signal(crops, contrast, self.roles, rng), sigma)
        signal = signal * (1 + contrast.spread * rng.uniform(-1.7, 1.7))
        noise = contrast.noise * torch.from_numpy(rng.common.standard_normal(signal.shape, np.float32))
        found = _histograms(signal + noise, crops.depth)
        distances = [(found[band] - self.wanted[band]).abs().mean() for band in found if band in self.wanted]
        return sum(distances) / max(1, len(distances)) + ROUGHNESS_WEIGHT * self._roughness(contrast)

    def _roughness(self, contrast: Contrast) -> Tensor:
        """A table that goes up and down would match any histogram, by amplifying the guide's noise."""
        rises = contrast.values.diff()
        if self.roles.knows_tissues:  # fat may differ freely, fluid and muscle a little, the rest hardly
            # A limb has too little fluid or marrow to tell their signals, which would then wander.
            unusual = 0.3 * contrast.fluid.log().abs() - 0.8 * contrast.marrow.log()
            return unusual + 4 * rises[1:].abs().sum() + 20 * rises[1:-1].abs().sum()
        return 0.3 * contrast.rim.log().abs() + rises.abs().sum() - rises.sum().abs()

    def improved(self, start: Contrast, steps: int, rate: float, *, fixed: set[str]) -> Contrast:
        values = start.values.clone().requires_grad_()
        # Soft tissues also move together, which their roughness would hinder if each had to move alone.
        watery = torch.arange(len(values)).clamp(max=1) * self.roles.knows_tissues
        shift = torch.zeros((), requires_grad=True)
        logs = {name: getattr(start, name).log().requires_grad_() for name in SCALARS if name not in fixed}
        groups: list[dict] = [
            {"params": [values, shift], "lr": rate},
            {"params": logs.values(), "lr": 2 * rate},
        ]
        optimiser = torch.optim.Adam(groups, betas=(0.8, 0.95))
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)

        def current() -> Contrast:
            return replace(
                start, values=values + shift * watery, **{name: log.exp() for name, log in logs.items()}
            )

        for step in range(steps):
            optimiser.zero_grad()
            self.mismatch(current(), step + 1, CROPS_A_STEP).backward()
            optimiser.step()
            schedule.step()
            with torch.no_grad():  # a clamp inside the loss would hold a value that once went too far
                values.add_(shift * watery)
                values.clamp_(min=DARKEST_TISSUE * values.max() * self.roles.knows_tissues)
                shift.zero_()
                for name, log in logs.items():
                    log.clamp_(*np.log(SCALARS[name][::2]))
                if not self.roles.is_coarse:
                    logs["lung"].clamp_(max=np.log(BRIGHTEST_LUNG))
        with torch.no_grad():
            return current()

    def proportional(self) -> Contrast:
        """A cone beam measures attenuation as CT does. Its histograms show mostly its shading."""
        knots = torch.tensor([self.roles.hu(hu) for hu in CONE_BEAM_KNOTS_HU])
        water = (self.real.image + 1)[self.real.depth > 0].median()
        values = water * (torch.tensor(CONE_BEAM_KNOTS_HU) - AIR_HU) / -AIR_HU
        return replace(
            self.starts()[0], knots=knots, values=values, edge_mm=torch.tensor(SCALARS["edge_mm"][0])
        )

    def starts(self) -> list[Contrast]:
        roles, (guide, _) = self.roles, self._draw(self.roles.guide, 0, MANY_CROPS)
        inside, real = ((crops.image + 1)[crops.depth > 0].numpy() for crops in (guide, self.real))
        if roles.knows_tissues:
            knots = np.array(
                [roles.hu(hu) for hu in (COARSE_KNOTS_HU if roles.is_coarse else TISSUE_KNOTS_HU)]
            )
            # Quantiles of the real scans for fat, watery tissue and muscle.
            guesses = np.quantile(real, [[0.9, 0.5, 0.5], [0.2, 0.6, 0.6], [0.8, 0.5, 0.2], [0.2, 0.8, 0.4]])
            tables = np.repeat(guesses, [1, len(knots) - 2, 1], axis=1)
        else:
            found = np.percentile(inside, COARSE_KNOT_PERCENTILES if roles.is_coarse else KNOT_PERCENTILES)
            knots = (
                np.unique([0, *(found.clip(CLOSEST_KNOTS, BRIGHTEST) / CLOSEST_KNOTS).round()])
                * CLOSEST_KNOTS
            )
            rank = (inside[::10, None] < knots).mean(0).clip(0.02, 0.98)
            dark_top = [np.where(rank > 0.85, 0.02, shape) for shape in (rank / 0.87, 1 - rank)]
            tables = np.quantile(real, [rank, 1 - rank, *dark_top]) * (knots > 0)
            if roles.modalities[0] == "ct" and roles.plan.source.is_picture:  # black may be fat or fluid
                tables = np.concatenate([tables, np.quantile(real, [1 - rank, dark_top[1]])])
        # The median absolute second difference of white noise is 0.6745 √6 times its deviation.
        noise = self.real.image.diff(2)[self.real.depth[..., 1:-1] > 0].abs().median().nan_to_num() / 1.65
        fields = {name: guess for name, (_, guess, _) in SCALARS.items()}
        fields |= {
            "core": roles.hu(35) if roles.knows_tissues else float(np.median(inside)),
            "noise": float(noise),
        }
        shared = {name: torch.tensor(value) for name, value in fields.items()}
        return [
            Contrast(torch.tensor(knots).float(), torch.tensor(table).float(), **shared) for table in tables
        ]


def _histograms(signal: Tensor, depth: Tensor) -> dict[int, Tensor]:
    """Return, for each band of depth, the quantiles of the signal and of its local detail."""
    detail = signal - F.avg_pool2d(signal, 7, stride=1, padding=3, count_include_pad=False)
    features, depth = torch.stack([signal.flatten(), detail.flatten()]), depth.flatten()
    histograms = {}
    for band, (start, end) in enumerate(pairwise(BAND_EDGES_MM)):
        pixels = ((depth > start) & (depth <= end)).nonzero()[:, 0]
        if len(pixels) >= FEWEST_PIXELS:
            chosen = features.index_select(1, pixels[:: 1 + 20 * len(pixels) // len(depth)])
            histograms[band] = chosen.quantile(QUANTILES, dim=1)
    return histograms
