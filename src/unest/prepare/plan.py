"""Every choice of preparation. A cohort decides them, and the model file keeps them."""

from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from unest.modalities import MODALITIES, PICTURE_MAXIMUM, Unit, kind_of
from unest.prepare.intensity import IntensityMap

Plane = Literal["sagittal", "coronal", "axial"]
PLANES: tuple[Plane, ...] = get_args(Plane)
"""In the order of the RAS axis that each is normal to."""


class Domain(BaseModel):
    """One side of the translation."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    modality: Literal["mr", "ct", "pet"]
    unit: Unit
    intensity: IntensityMap

    @property
    def label(self) -> str:
        return MODALITIES[self.modality].label

    @property
    def kind(self) -> str:
        """What a user types for it, such as `cbct`."""
        return str(kind_of(self.modality, self.unit))

    @property
    def is_picture(self) -> bool:
        return self.unit in PICTURE_MAXIMUM


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    plane: Plane
    pixel_mm: float = Field(gt=0.01, lt=100)
    source: Domain
    target: Domain
    air_margin: int = Field(default=24, ge=0, le=256)
    """Pixels around the body's box that a network sees. All else is air."""
    evens_shading: bool = False
    """Whether a strong falloff of an MR's signal is divided out."""

    @property
    def domains(self) -> tuple[Domain, Domain]:
        """Source, then target: the order of everything that comes in twos."""
        return self.source, self.target

    @property
    def detailed_side(self) -> int:
        """The side that shows more: CT before cone-beam CT, MR and PET, and of equals the target."""
        source, target = (
            (MODALITIES[d.modality].anatomical_detail, d.unit != "relative") for d in self.domains
        )
        return int(target >= source)

    def direction(self, side: int) -> str:
        return direction_name([domain.label for domain in self.domains], side)


def direction_name(labels: Sequence[str], side: int) -> str:
    """Name the translation that starts from side 0 or 1."""
    if labels[0] == labels[1]:
        labels = [f"source {labels[0]}", f"target {labels[1]}"]
    return f"{labels[side]} → {labels[1 - side]}"
