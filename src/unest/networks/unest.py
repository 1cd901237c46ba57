"""The UNest generator: patch tokens, a patch classifier, structural blocks and a decoder with skips."""

from contextlib import ExitStack
from itertools import pairwise
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from unest.networks.generator import Generated, Generator, TransformerSettings
from unest.networks.layers import PatchEmbedding
from unest.networks.scopes import BRANCHES, Scope, routes
from unest.networks.structural import StructuralBlock
from unest.networks.unest_decoder import PublishedDecoder

ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


class UNestSettings(TransformerSettings):
    """The size of a UNest. The defaults are the compact model."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "compact": {"channels": (24, 40, 56), "width": 64, "heads": 2, "mlp_width": 128, "blocks": 2},
        "large": {"channels": (64, 128, 192), "width": 192, "heads": 6, "mlp_width": 768, "blocks": 4},
        "paper": {
            "stem": "published",
            "channels": (32, 64, 128),
            "width": 768,
            "heads": 12,
            "mlp_width": 3072,
            "blocks": 4,
        },
    }

    kind: str = "unest"
    stem: Literal["convolutional", "linear", "published"] = "convolutional"
    """`published` projects each patch and has the authors' decoder. `linear` has a lighter, additive one."""
    channels: tuple[PositiveInt, ...] = Field(default=(24, 40, 56), min_length=1, max_length=4)
    """Convolution widths at 1/2, 1/4, … of the slice's size. Tokens lie one level below the last."""
    width: PositiveInt = 64
    heads: PositiveInt = 2
    mlp_width: PositiveInt = 128
    blocks: int = Field(default=2, ge=1, le=64)
    scope: Scope = "dual"
    window: int = Field(default=2, ge=0, le=32)
    """The paper's m: a background token sees m / 2 tokens to each side."""

    notch: bool = False
    """The convolutional stem paints 2 × 2 pixels at a time. This filters out the checkerboard that leaves."""
    activation: Literal["relu", "silu"] = "relu"
    square_root: bool = False
    """The convolutional stem takes the root of its input, which spreads out air, bone and dim tissue."""

    @property
    def patch(self) -> int:
        return 2 ** (len(self.channels) + 1)

    @property
    def size_multiple(self) -> int:
        return self.patch

    def build(self) -> "StructuralTransformer":
        return PublishedUNest(self) if self.stem == "published" else UNest(self)


class StructuralTransformer(Generator):
    """A UNest but for its decoder."""

    def __init__(self, settings: UNestSettings, ends: Any) -> None:
        super().__init__(settings)
        self.settings, self.ends = settings, ends
        self.classifier = nn.Conv2d(settings.width, 1, 1)
        self.blocks = nn.ModuleList(
            StructuralBlock(settings.width, settings.heads, settings.mlp_width, BRANCHES[settings.scope])
            for _ in range(settings.blocks)
        )

    def forward(self, image: Tensor, mask: Tensor | None = None) -> Generated:
        patches, early = self.ends.embed(image.to(memory_format=torch.channels_last))
        logits = self.classifier(patches)
        foreground = logits > 0 if mask is None else F.max_pool2d(mask, self.settings.patch) > 0.5
        paths = routes(self.settings.scope, foreground[:, 0], self.settings.window)

        grid = self.ends.add_position(patches).permute(0, 2, 3, 1)
        tokens, hidden = grid.flatten(1, 2), []
        for block in self.blocks:
            tokens = block(tokens, paths)
            hidden.append(tokens.view(grid.shape).permute(0, 3, 1, 2))
        return Generated(self.decoded(image, early, hidden), logits)

    def decoded(self, image: Tensor, early: list[Tensor], hidden: list[Tensor]) -> Tensor:
        """`early` are the features before the tokens, and `hidden` the tokens after each block."""
        raise NotImplementedError

    def attention(self, image: Tensor, row: int, column: int) -> Tensor | None:
        patch, columns = self.settings.patch, image.shape[3] // self.settings.patch
        weights: list[Tensor] = []

        def record(block: Any, inputs: Any) -> None:
            weights.extend(block.weights(*inputs, row // patch * columns + column // patch))

        with ExitStack() as hooks:
            for block in self.blocks:
                hooks.enter_context(block.register_forward_pre_hook(record))
            self(image)
        return torch.stack(weights).unflatten(1, (-1, columns)) if weights else None


class UNest(StructuralTransformer):
    def __init__(self, settings: UNestSettings) -> None:
        normalised = settings.stem == "linear"
        super().__init__(settings, (LinearEnds if normalised else ConvolutionalEnds)(settings))
        widths = (*settings.channels, settings.width)
        self.upsample = nn.ModuleList(_doubling(deep, shallow) for shallow, deep in pairwise(widths))
        self.decode = nn.ModuleList(
            _convolution(c, c, settings, normalised=normalised) for c in settings.channels
        )

    def decoded(self, image: Tensor, early: list[Tensor], hidden: list[Tensor]) -> Tensor:
        features, skips = hidden[-1], self.ends.skips(early, hidden)
        for level in reversed(range(len(skips))):
            features = self.decode[level](self.upsample[level](features).add_(skips[level]))
        return self.ends.paint(features, image)


class PublishedUNest(StructuralTransformer):
    def __init__(self, settings: UNestSettings) -> None:
        planes = settings.input_planes
        super().__init__(settings, PatchEmbedding(planes, settings.width, settings.patch))
        self.decoder = PublishedDecoder(planes, settings.channels, settings.width)

    def decoded(self, image: Tensor, early: list[Tensor], hidden: list[Tensor]) -> Tensor:
        return self.decoder(image, hidden)


class ConvolutionalEnds(nn.Module):
    """The compact model's way from pixels to tokens and back.

    Nothing runs at full resolution, where a CPU waits for memory, and nothing is normalised over the
    slice, so a tissue's value does not depend on how much air surrounds it.
    """

    def __init__(self, settings: UNestSettings) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(
                _convolution(before, after, settings, kernel, stride=2), _convolution(after, after, settings)
            )
            for (before, after), kernel in zip(
                pairwise((settings.input_planes, *settings.channels)),
                (4, 2, 2, 2),
                strict=False,
            )
        )
        self.to_tokens = nn.Conv2d(settings.channels[-1], settings.width, 2, stride=2)
        self.position = nn.Conv2d(settings.width, settings.width, 3, padding=1, groups=settings.width)
        self.to_pixels = nn.Linear(settings.channels[0], 4)
        self.square_root, self.notch = settings.square_root, settings.notch
        if _has_values(self.to_tokens):
            # From zero, every weight would first turn negative to make air, and none be left to make bone.
            signs = torch.arange(settings.channels[0]) % 2 * 2 - 1
            self.to_pixels.weight.detach().copy_(0.3 * signs / len(signs) ** 0.5)
            nn.init.constant_(self.to_pixels.bias, -0.5)

    def embed(self, image: Tensor) -> tuple[Tensor, list[Tensor]]:
        early = [(image + 1.01).clamp_(min=0.01).sqrt_().mul(4).sub_(2.6) if self.square_root else image]
        for level in self.levels:
            early.append(level(early[-1]))
        return self.to_tokens(early[-1]), early[1:]

    def add_position(self, patches: Tensor) -> Tensor:
        return patches + self.position(patches)

    def skips(self, early: list[Tensor], hidden: list[Tensor]) -> list[Tensor]:
        return early

    def paint(self, features: Tensor, image: Tensor) -> Tensor:
        # A 2 × 2 transposed convolution. Half precision would round soft tissue to steps of several HU.
        with torch.autocast(features.device.type, enabled=False):
            blocks = self.to_pixels(features.permute(0, 2, 3, 1).float()).permute(0, 3, 1, 2)
        made = F.pixel_shuffle(blocks, 2)
        if self.notch:
            for axis, margins in ((2, (0, 0, 2, 2)), (3, (2, 2, 0, 0))):
                made = made.sub(F.pad(made, margins, "reflect").diff(4, axis), alpha=1 / 16)
        return made


class LinearEnds(PatchEmbedding):
    """The paper's way from pixels to tokens. Skips are earlier blocks' tokens, upsampled."""

    def __init__(self, settings: UNestSettings) -> None:
        super().__init__(settings.input_planes, settings.width, settings.patch)
        self.raise_skips = nn.ModuleList(
            nn.Sequential(
                _doubling(settings.width, channels),
                *(_doubling(channels, channels) for _ in settings.channels[level + 1 :]),
            )
            for level, channels in enumerate(settings.channels)
        )
        base = max(1, settings.channels[0] // 2)
        self.input_skip = _convolution(settings.input_planes, base, settings, normalised=True)
        self.upsample = _doubling(settings.channels[0], base)
        self.to_pixels = nn.Sequential(
            _convolution(base, base, settings, normalised=True), nn.Conv2d(base, 1, 7, padding=3), nn.Tanh()
        )

    def skips(self, early: list[Tensor], hidden: list[Tensor]) -> list[Tensor]:
        levels = len(self.raise_skips)
        return [up(hidden[level * (len(hidden) - 1) // levels]) for level, up in enumerate(self.raise_skips)]

    def paint(self, features: Tensor, image: Tensor) -> Tensor:
        return self.to_pixels(self.upsample(features) + self.input_skip(image)).float()


def _convolution(
    before: int,
    after: int,
    settings: UNestSettings,
    kernel: int = 3,
    *,
    stride: int = 1,
    normalised: bool = False,
) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, kernel, stride, padding=(kernel - stride) // 2)
    if _has_values(convolution):
        nn.init.kaiming_normal_(convolution.weight, a=0.5)
    # One group for each channel is instance normalisation, with a kernel for channels-last tensors.
    norm = [nn.GroupNorm(after, after)] if normalised else []
    return nn.Sequential(convolution, *norm, ACTIVATIONS[settings.activation](inplace=True))


def _doubling(before: int, after: int) -> nn.ConvTranspose2d:
    layer = nn.ConvTranspose2d(before, after, 2, stride=2)
    if _has_values(layer):
        # Four equal taps start as plain upsampling, with no checkerboard to unlearn.
        layer.weight.detach().copy_(torch.randn(before, after, 1, 1) * (0.5 / before) ** 0.5)
    return layer


def _has_values(layer: nn.Conv2d | nn.ConvTranspose2d) -> bool:
    """A model file is loaded into the meta device, where drawing values would import PyTorch's compiler."""
    return not layer.weight.is_meta
