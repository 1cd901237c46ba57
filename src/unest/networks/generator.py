"""What the training loop and translation ask of any generator."""

from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn


class Generated(NamedTuple):
    image: Tensor
    """(batch, 1, rows, columns), float32, nominally from -1 to 1."""
    foreground: Tensor | None = None
    """Logits of the body at any resolution, where the generator predicts it."""


class GeneratorSettings(BaseModel):
    """All that is needed to build a generator again. A subclass names its kind and adds its sizes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}
    """Sizes that go together, by name."""

    kind: str
    channels_in: int = Field(default=1, ge=1, le=16)
    """Images of one person that go in together."""
    context_mm: tuple[PositiveFloat, ...] = Field(default=(), max_length=8)
    """The slices at these distances, below and above, go in with each slice."""
    smoothing_mm: float = Field(default=0, ge=0, le=20)
    """A translation is mixed with those of the slices up to this far away, where their inputs are alike."""
    canvas: int = Field(default=0, ge=0, le=1024)
    """A slice with fewer pixels on a side is centred in air, as whole slices are in training."""

    @classmethod
    def preset(cls, name: str, **others: Any) -> Self:
        return cls(**cls.PRESETS[name] | others)

    def for_side(self, side: int) -> Self:
        """Only the source has further channels."""
        return self.model_copy(update={"channels_in": 1}) if side else self

    @property
    def input_planes(self) -> int:
        """The size of the channel axis that the generator takes."""
        return self.channels_in * (1 + 2 * len(self.context_mm))

    @property
    def size_multiple(self) -> int:
        """Rows and columns are multiples of this."""
        return 1

    def build(self) -> "Generator":
        raise NotImplementedError


class TransformerSettings(GeneratorSettings):
    """The defaults are ViT-Base's."""

    width: PositiveInt = 768
    heads: PositiveInt = 12
    mlp_width: PositiveInt = 3072

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        return self


class Generator(nn.Module):
    def __init__(self, settings: GeneratorSettings) -> None:
        super().__init__()
        self.size_multiple, self.canvas = settings.size_multiple, settings.canvas
        self.context_mm, self.input_planes = settings.context_mm, settings.input_planes
        self.smoothing_mm = settings.smoothing_mm

    def forward(self, image: Tensor, mask: Tensor | None = None) -> Generated:
        """Translate (batch, planes, rows, columns). `mask`, the true body, replaces the predicted one."""
        raise NotImplementedError

    def attention(self, image: Tensor, row: int, column: int) -> Tensor | None:
        """Return where one pixel's token looks, as (blocks, token rows, token columns), if it attends at all.

        `image` is one slice. Each block's weights are averaged over its heads, and sum to 1.
        """
        return None
