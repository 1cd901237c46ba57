"""Make up the imitated side's scan of a guide's anatomy, which gives pairs where there are none.

What the simulation lacks, the model gets wrong: without dark vessels and fascia, they all become bone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from unest.training.data.random import Random
from unest.training.data.sampling import Crops
from unest.training.simulation.blur import blur
from unest.training.simulation.contrast import Contrast, Roles, rise, tissue_signal

LESION_HU = -18
"""Lesions hold more water than the tissue around them."""
FAT_STREAK_HU = -130
"""MR shows sheets of fat that are too thin for CT. Muscle has them; tumours, which are less dense, do not."""
MUSCLE_HU, FAT_HU = (28, 41), (0, -60)
WIDEST_SPREAD = 1.5
"""The most that one example varies, as a multiple of the usual."""
WIDEST_GAMMA, BRIGHT_LEVEL = 2.4, 4 / 3
"""Real scans vary by this multiple of `contrast`: beside its fat, one brain is far brighter than another."""
MOSTLY_MILD = 2
"""Blur and noise are drawn to this power, as most scans have little."""
LEARNT_SHARE = (0.3, 1.8)
"""Beyond 1 is 1, so half of the examples have nothing of the fitted contrast."""
SMEARED_MM = 10.0
"""How deep under the skin the smear of motion reaches."""
SLICE_MIXING = 0.75
"""How far a thick slice may be the mean of itself and its neighbours."""


@dataclass(frozen=True)
class Artefacts:
    """What a modality shows that the guide does not. Each is the most that one example gets."""

    blur_mm: tuple[float, float]
    """The range of a Gaussian's deviation."""
    contrast: float
    gain: float
    shading: float
    mottle: float
    lesions: tuple[float, float] | None = None
    """The darkest and brightest lesion, as the logarithm of its signal over that of the tissue."""
    fine_lines: bool = False
    noise_floor: float = 0
    """The signal of air and dense bone, as a share of a typical tissue's."""
    falloff: float = 0
    """How much darker, as a logarithm, tissue far from a coil is than the scan's bright level implies."""
    heavy_noise: float = 0
    """The Rician noise that one example in eight gets, as a share of a typical tissue's signal."""
    ghosts: float = 0
    """The brightness of the shifted copy or the smear that motion leaves in half of the examples."""


ARTEFACTS = {
    "mr": Artefacts(
        (0, 1.8),
        0.2,
        0.3,
        0.15,
        0.08,
        lesions=(-0.3, 0.6),
        fine_lines=True,
        noise_floor=0.14,
        falloff=0.55,
        heavy_noise=0.22,
        ghosts=0.3,
    ),
    "ct": Artefacts((0, 1.0), 0.02, 0.05, 0.06, 0.01),
    "pet": Artefacts((2, 4.5), 0.2, 0.3, 0.15, 0.6, lesions=(-1.6, 2.2)),
}
CONE_BEAM = Artefacts((0, 1.2), 0.03, 0.3, 0.3, 0.03, heavy_noise=0.05)
"""Scatter shades it by tens of per cent."""


def artefacts(roles: Roles) -> Artefacts:
    if roles.is_cone_beam:
        return CONE_BEAM
    guide, imitated = roles.modalities
    most = ARTEFACTS[imitated]
    if guide != imitated:
        return most
    # Two scans of one modality show the same vessels and lesions, which a model must not learn to wipe out.
    return replace(most, blur_mm=(0, 0.7), mottle=most.mottle / 4, lesions=None, fine_lines=False)


class Simulator:
    """Makes up one channel."""

    def __init__(self, roles: Roles, contrast: Contrast, patterns: Mapping[str, Tensor]) -> None:
        self.roles, self.patterns, self.most = roles, patterns, artefacts(roles)
        self.contrast = contrast.to(patterns["noise"].device)
        self.per_hu = roles.hu(1) - roles.hu(0) if roles.knows_tissues else 0.0

    def typical(self, crops: Crops, rng: Random) -> Tensor:
        """Return the slices as they would look on the other side, with no artefact."""
        sigma = sum(self.most.blur_mm) / 2 / self.roles.plan.pixel_mm
        signal = tissue_signal(crops.without_neighbours(), self.contrast, self.roles, rng)
        return blur(signal, sigma) - 1

    def pair(
        self, crops: Crops, rng: Random, scanner: Random, learnt: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return made-up crops of the imitated side, and the guide's truth that goes with them.

        `rng` draws the tissues, which all channels share, and `scanner` what is each channel's own.
        `learnt` is a network's translation of the crops, which mostly replaces the fitted contrast's.
        """
        most, core, truth = self.most, self.contrast.core, crops.tissue
        soft = (1.5 - (truth + (1 - core)).abs_() / (0.1 * core)).clamp_(0, 1)
        if most.fine_lines and self.roles.knows_tissues:
            crops = crops._replace(denoised=truth + self._fat_streaks(truth, rng) * soft)
        signal = tissue_signal(crops, self.contrast.varied(rng, most.contrast, self.roles), self.roles, rng)
        if learnt is not None:
            signal = signal.lerp((learnt + 1).clamp(min=0), rng.uniform(*LEARNT_SHARE).clamp(max=1))
        change = self.pattern("mottle", rng, 0, most.mottle)
        if most.lesions:
            lesion, strength = rng.choose(self.patterns["lesion"]) * soft, rng.uniform(*most.lesions)
            change = change.addcmul(lesion, strength)
            truth = truth + lesion * ((strength.abs() * 4).clamp(max=1) * LESION_HU * self.per_hu)
        # Organs of one density may differ in signal, by as much as the real scans' tissues do.
        change = change.addcmul(self.pattern("organs", rng, 0, WIDEST_SPREAD) * self.contrast.spread, soft)
        if most.fine_lines and self.roles.knows_tissues:
            change = change + self._uneven_fat(truth, rng)
        signal *= change.exp_()
        if most.fine_lines:
            signal *= 1 - self.pattern("lines", rng, 0.3, 1)
        return self._scanned(signal, crops.depth, scanner) - 1, truth[:, :1]

    def rescanned(self, image: Tensor, depth: Tensor, rng: Random) -> Tensor:
        """Return real crops of the imitated side as another scanner might have shown them."""
        most = self.most
        gamma = (rng.uniform(-1, 1) * most.contrast * WIDEST_GAMMA).exp()
        falloff = torch.exp(-most.falloff * rng.uniform(-0.7, 1).clamp(min=0))
        signal = (((image + 1) / BRIGHT_LEVEL).clamp(min=1e-4).log() * gamma).exp() * (BRIGHT_LEVEL * falloff)
        signal[:, :1].lerp_(signal.mean(1, keepdim=True), rng.uniform(-1, 1).clamp(min=0) * SLICE_MIXING)
        signal = blur(signal, rng.uniform(-1, 0.8))
        signal = self._shaded(self._ghosted(signal, depth, rng), rng)
        return self._noisy(signal, rng, rng.uniform(0, 1), 0) - 1

    def pattern(self, name: str, rng: Random, least: float, most: float) -> Tensor:
        return rng.choose(self.patterns[name]).mul_(rng.uniform(least, most))

    def _ghosted(self, signal: Tensor, depth: Tensor, rng: Random) -> Tensor:
        if not self.most.ghosts:
            return signal
        shift, axis = int(signal.shape[-1] * rng.common.uniform(0.1, 0.9)), int(rng.common.integers(2, 4))
        strength = self.pattern("shading", rng, 0, self.most.ghosts) * rng.uniform(-1, 1).clamp(min=0)
        # Irregular motion smears along the whole axis. It matters in the air; deeper it would hide bone.
        smear = signal.mean(axis, keepdim=True) * self.pattern("mottle", rng, 0, 1).add_(2)
        share = rng.uniform(-0.5, 1.5).clamp_(0, 1) * rise(depth, SMEARED_MM, 0)
        return signal.addcmul(signal.roll(shift, axis).lerp_(smear, share), strength)

    def _uneven_fat(self, ct: Tensor, rng: Random) -> Tensor:
        """Return a logarithmic gain for fat. The better it is suppressed, the less evenly."""
        fat, muscle = self.contrast.values[0], self.contrast.values[-1]
        uneven = self.pattern("shading", rng, 0, 1) * (0.7 * muscle / fat).clamp(max=1) ** 2
        return uneven * rise(ct + 1, *map(self.roles.hu, FAT_HU))

    def _shaded(self, signal: Tensor, rng: Random) -> Tensor:
        """Apply a bias field and a gain."""
        gain = rng.uniform(-self.most.gain, self.most.gain)
        # Scans whose tissues vary widely were taken with coils that shade them more.
        field = self.pattern("shading", rng, 0, 1).mul_(
            (WIDEST_SPREAD * self.contrast.spread).clamp(min=self.most.shading)
        )
        return signal * field.add_(gain).exp_()

    def _noisy(self, signal: Tensor, rng: Random, multiple: Tensor, floor: Tensor | float) -> Tensor:
        """Add a multiple of the real scans' own noise, over a floor."""
        heavy = rng.uniform(-7, 1).clamp(min=0) * self.most.heavy_noise * self.contrast.values.median()
        noise = torch.cat([rng.choose(self.patterns["noise"]) for _ in range(signal.shape[1])], dim=1)
        signal = signal.square_().add_(floor**2 + heavy**2).sqrt_()
        return signal.addcmul_(noise, torch.hypot(multiple * self.contrast.noise, heavy)).abs_()

    def _fat_streaks(self, ct: Tensor, rng: Random) -> Tensor:
        muscle = rise(ct + 1, *map(self.roles.hu, MUSCLE_HU)).clamp_(min=0.15)
        return muscle.mul_(self.pattern("streaks", rng, 0, 2.5).clamp_(max=1) * (FAT_STREAK_HU * self.per_hu))

    def _scanned(self, signal: Tensor, depth: Tensor, rng: Random) -> Tensor:
        """Apply what a scanner does: thick slices, blur, a bias field, a gain and noise."""
        most = self.most
        signal[:, :1].lerp_(signal.mean(1, keepdim=True), rng.uniform(0, SLICE_MIXING))
        least, widest = most.blur_mm
        blur_mm = least + (widest - least) * rng.uniform(0, 1) ** MOSTLY_MILD
        signal = blur(signal, blur_mm / self.roles.plan.pixel_mm)
        signal = self._shaded(self._ghosted(signal, depth, rng), rng)
        floor = rng.uniform(-0.6, 1).clamp(min=0) * most.noise_floor * self.contrast.values.median()
        return self._noisy(signal, rng, 0.2 + 1.4 * rng.uniform(0, 1) ** MOSTLY_MILD, floor)
