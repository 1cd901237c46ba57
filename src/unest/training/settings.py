"""Everything about a run that a user may set. Nothing has to be set."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from unest.networks.discriminator import DiscriminatorSettings
from unest.networks.registry import AnyGenerator
from unest.networks.unest import UNestSettings
from unest.prepare.plan import Plane

BUDGETS = ("epochs", "steps", "minutes")
"""Of those that are set, the first counts."""
ADJUSTABLE = {*BUDGETS, "at_once"}
"""The settings that may change when a run is resumed."""

Sampling = Literal["crops", "slices", "matched slices"]
"""Flipped and zoomed crops near the body; whole slices; or whole slices from one place in both bodies."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: str = "unest"
    seed: int = Field(default=0, ge=0, lt=2**63)
    minutes: PositiveFloat = 10
    """Training time, summed over resumes."""
    steps: PositiveInt | None = None
    """Replaces `minutes`. With it, a run on a CPU repeats bit for bit."""
    epochs: PositiveFloat | None = None
    """Replaces both. An epoch draws as many examples as the larger side has training slices."""

    batch: int = Field(default=16, ge=1, le=4096)
    """Crops in a step, over all processes."""
    at_once: PositiveInt | None = None
    """The most crops that one process holds in memory. A larger batch is summed over several passes."""
    crop: int = Field(default=64, ge=16, le=1024, multiple_of=16)
    sampling: Sampling = "crops"
    masks: str = Field(default="fast", min_length=1)
    """What a generator learns to call the body: `fast`, `sam`, or a set of the user's own masks."""
    sam_model: str = "facebook/sam-vit-base"
    learning_rate: PositiveFloat = 3e-3
    weights: dict[str, NonNegativeFloat] = {}
    """Loss weights, by name, that replace the method's. 0 turns a loss off."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` trains in bfloat16 where the hardware has it."""
    held_out: float = Field(default=0.1, ge=0, le=0.5)
    """The share of each side's scans that chooses and checks the model instead of training it."""

    plane: Plane | None = None
    pixel_mm: float | None = Field(default=None, ge=0.05, le=50)
    """Both come from the scans unless set."""

    generator: AnyGenerator = UNestSettings()
    discriminator: DiscriminatorSettings = DiscriminatorSettings()

    @property
    def own_masks(self) -> str | None:
        return None if self.masks in ("fast", "sam") else self.masks
