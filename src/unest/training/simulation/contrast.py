"""How the tissues of one side, the guide, look on the other, the imitated side.

Values here are signals: the networks' range plus 1, so that air is 0.
"""

from dataclasses import dataclass, field, replace
from typing import cast

import torch
from torch import Tensor

from unest.prepare.plan import Plan
from unest.training.data.random import Random
from unest.training.data.sampling import SKIN_MM, Crops
from unest.training.simulation.blur import blur

TABLE_SIZE = 512
BRIGHTEST = 2.0
FLUID_HU = (24, 12)
"""From where a pixel is no fluid to where it is all fluid."""
MARROW_HU = (-170, -45)
"""The range of soft tissue that marrow is imitated as: from all fat to half water."""
CORTEX_HU, SPONGY_BONE_HU = (600, 1300), (800, 1450)
"""How much denser than soft tissue bone is where its signal is gone."""


@dataclass(frozen=True)
class Roles:
    """The guide is the side whose anatomy the simulation starts from. It imitates the other side's scans."""

    plan: Plan

    @property
    def guide(self) -> int:
        return self.plan.detailed_side

    @property
    def imitated(self) -> int:
        return 1 - self.guide

    @property
    def modalities(self) -> tuple[str, str]:
        """The guide's and the imitated side's."""
        return self.plan.domains[self.guide].modality, self.plan.domains[1 - self.guide].modality

    @property
    def knows_tissues(self) -> bool:
        """Hounsfield units tell air, fat and bone apart, which another CT would not need."""
        return self.plan.domains[self.guide].unit == "HU" and self.modalities[1] != "ct"

    @property
    def is_coarse(self) -> bool:
        """PET is too blurred to show bone or more than two soft tissues."""
        return self.modalities[1] == "pet"

    @property
    def tells_air_from_bone(self) -> bool:
        """The guide says which is which, and the imitated side is sharp enough to place them."""
        return self.knows_tissues and not self.is_coarse

    @property
    def is_cone_beam(self) -> bool:
        imitated, guide = (self.plan.domains[side] for side in (self.imitated, self.guide))
        return imitated.kind == "cbct" and guide.unit == "HU"

    def hu(self, value: float) -> float:
        """Return the guide's signal for a value in Hounsfield units."""
        return self.plan.domains[self.guide].intensity.at(value) + 1


@dataclass(frozen=True)
class Contrast:
    knots: Tensor
    """Signals of the guide, rising."""
    values: Tensor
    """The imitated signal at each knot."""
    core: Tensor
    """The guide's signal in ordinary soft tissue."""
    edge_mm: Tensor
    """The depth over which the signal rises at the body's surface."""
    skin_mm: Tensor
    lung: Tensor
    """A lung's signal as a share of muscle's, or on PET of fat's."""
    marrow: Tensor
    """Marrow's signal as a share of what its fat and water would give."""
    spread: Tensor
    """How much one tissue's signal varies, as a logarithm."""
    noise: Tensor
    fluid: Tensor = field(default_factory=lambda: torch.ones(()))
    """Fluid's signal as a share of that of tissue as dense."""
    rim: Tensor = field(default_factory=lambda: torch.ones(()))
    rim_mm: Tensor = field(default_factory=lambda: torch.ones(()))
    """A gain down to this depth. Where the guide cannot tell fat from other tissue, its place can."""

    def to(self, device: torch.device) -> "Contrast":
        return Contrast(**{name: value.to(device) for name, value in vars(self).items()})

    def varied(self, rng: Random, amount: float, roles: Roles) -> "Contrast":
        """Return a contrast for each example, as another scanner or patient might have."""
        wave = torch.cos(self.knots * rng.uniform(5, 16) + rng.uniform(0, 2 * torch.pi))
        values = self.values * (1 + wave * rng.uniform(0, amount))
        if roles.tells_air_from_bone:
            # CT's noise leaves it unsure how much muscle differs from other soft tissue.
            both = values[..., -2:].mean(-1, keepdim=True)
            values[..., 1:] = torch.lerp(both, values[..., 1:], rng.uniform(-0.6, 1.2))
            # Tumours are bright in one sequence and dark in the next, and too rare to fit.
            values[..., 1:-2] *= (rng.uniform(-0.5, 1) * rng.uniform(0, 0.6)).exp()
        fluid = self.fluid * (rng.uniform(-1, 1) * rng.uniform(0, 0.8)).exp()
        marrow = self.marrow * (1.15 - 0.65 * rng.uniform(0, 1) ** 2)  # red marrow is darker, and rarer
        marrow = marrow + (1 - self.marrow) * rng.uniform(0, 1)  # the fit knows only the usual marrow
        edge, skin = (mm * rng.uniform(0.7, 1.6) for mm in (self.edge_mm, self.skin_mm))
        return replace(self, values=values, edge_mm=edge, skin_mm=skin, fluid=fluid, marrow=marrow)


def tissue_signal(crops: Crops, contrast: Contrast, roles: Roles, rng: Random) -> Tensor:
    """Return the imitated signal of each pixel, before any blur, noise or artefact."""
    guide = crops.tissue + 1
    surface = ((crops.depth + 0.3) / contrast.edge_mm).clamp(max=1)
    if not roles.knows_tissues:
        rim = ((contrast.rim_mm - crops.depth) / 3 + 0.5).clamp(0, 1)
        return _looked_up(guide, contrast) * surface * (1 + (contrast.rim - 1) * rim)
    # CT blurs a thin cortex into the marrow, which is mostly fat however dense the bone around it.
    marrow = ((cast(Tensor, crops.bone_depth) - rng.uniform(0.2, 3.0)) / 1.5).clamp_(0, 1)
    # What bone encloses may also be an eye or the spinal cord.
    is_watery = rise(guide, roles.hu(120), roles.hu(60)) * rise(guide, roles.hu(-30), roles.hu(-10))
    marrow *= 1 - is_watery * rng.uniform(0, 1).lt_(0.6)
    # Skin is too thin to show on CT, but it is water, not fat.
    skin = ((contrast.skin_mm + 1.5 - crops.depth) / 3).clamp(0, 1)
    soft = _looked_up(_soft_tissue(guide, marrow, contrast, roles, rng), contrast)
    if not roles.is_coarse:
        soft = soft * (1 + (contrast.fluid - 1) * (_fluid_share(crops, roles, rng) * (1 - marrow)))
        # Water that shares a pixel with air is as dense as fat, and would line the sinuses brightly.
        air = rise(guide, roles.hu(-150), roles.hu(-400)) * (crops.depth > SKIN_MM)
        skin = skin.maximum(blur(air, 0.8).mul_(8).clamp_(max=1))
    soft = torch.lerp(soft, contrast.values[..., -1:], skin)
    return soft * _filled_share(guide, marrow, contrast, roles, rng) * surface


def _looked_up(guide: Tensor, contrast: Contrast) -> Tensor:
    levels = torch.linspace(0, BRIGHTEST, TABLE_SIZE, device=guide.device)
    rises = ((levels - contrast.knots[:-1, None]) / contrast.knots.diff()[:, None]).clamp(0, 1)
    values = contrast.values.reshape(-1, len(contrast.knots))
    table = (values[:, :1] + values.diff() @ rises).expand(len(guide), -1)
    place = (guide * ((TABLE_SIZE - 1) / BRIGHTEST) + 0.5).clamp_(0, TABLE_SIZE - 1)
    return table.gather(1, place.flatten(1).long()).view_as(guide)


def _soft_tissue(ct: Tensor, marrow: Tensor, contrast: Contrast, roles: Roles, rng: Random) -> Tensor:
    """Return the CT with each bony pixel replaced by the soft tissue that shares it."""
    hu = roles.hu
    soft = torch.lerp(ct, contrast.core, rise(ct, hu(80), hu(130))) + rng.uniform(-6, 6) * (hu(1) - hu(0))
    return torch.lerp(soft, rng.uniform(hu(MARROW_HU[0]), hu(MARROW_HU[1])), marrow)


def _fluid_share(crops: Crops, roles: Roles, rng: Random) -> Tensor:
    """Return how much of each pixel is fluid."""
    ct, pixel_mm = crops.tissue + 1, roles.plan.pixel_mm
    bone = (cast(Tensor, crops.bone_depth) > 0).float()
    layers = torch.cat([(ct < roles.hu(-15)).float(), bone, bone * crops.depth], dim=1)
    fat, bone, bone_depth = blur(layers, (rng.uniform(1, 2) / pixel_mm).clamp(min=0.6)).chunk(3, dim=1)
    # On CT a skull outshines the fluid that lines it, which lies deeper than the bone nearby.
    # Depths are capped, so a deep bone is lined on all sides or on none.
    lining = (bone * rng.uniform(-4, 5)).clamp_(0, 1) * (
        bone * (crops.depth + rng.uniform(-0.3, 0.1)) > bone_depth
    )
    enclosed = (cast(Tensor, crops.bone_depth) > 0) * rise(ct, roles.hu(120), roles.hu(60))
    # A mix of fat and muscle is as dense as fluid, but lies beside fat.
    return torch.maximum(rise(ct, *map(roles.hu, FLUID_HU)), lining).mul_(fat < 0.05).maximum(enclosed)


def _filled_share(ct: Tensor, marrow: Tensor, contrast: Contrast, roles: Roles, rng: Random) -> Tensor:
    """Return how much of each pixel is neither air nor mineral."""
    hu = roles.hu
    solid = torch.lerp(rise(ct, hu(-750), hu(-130)), rise(ct, hu(-950), hu(-750)), contrast.lung)
    if roles.is_coarse:  # a model that looks for bone in PET finds it in every cold spot
        return solid
    # The intensity map is straight from 200 HU on, and is continued so down to muscle.
    per_hu = hu(201) - hu(200)
    reach = per_hu * torch.lerp(rng.uniform(*CORTEX_HU), rng.uniform(*SPONGY_BONE_HU), marrow)
    mineral = ((ct - (hu(200) - 130 * per_hu)) / reach).clamp_(0, 1)
    # CT blurs the tables of a skull into the marrow between them, which may be bright all the same.
    mineral = mineral.lerp(mineral**3, marrow * rng.uniform(0, 1))
    return solid * (1 - mineral) * (1 - marrow * (1 - contrast.marrow))


def rise(values: Tensor, start: float, end: float) -> Tensor:
    """Return 0 up to `start` and 1 from `end` on, with a straight line between."""
    return ((values - start) / (end - start)).clamp_(0, 1)
