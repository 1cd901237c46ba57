"""Where a generator looks when it translates one voxel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unest.errors import InputError, ModelError
from unest.networks.generator import Generated, Generator
from unest.networks.inference import padded, with_neighbours
from unest.prepare.slices import Slices


@dataclass(frozen=True)
class AttentionMap:
    """One slice as the network sees it: (rows, columns) at the model's pixel size, cut to the body's box."""

    voxel: tuple[int, ...]
    pixel: tuple[int, int]
    """The voxel's row and column."""
    image: np.ndarray
    synthetic: np.ndarray
    """Both in the networks' range, where air is -1."""
    foreground: np.ndarray | None
    """The predicted probability of the body, if the generator has one."""
    weights: np.ndarray
    """(blocks, rows, columns): the share of the attention that each pixel's token gets."""


@torch.no_grad()
def attention_map(generator: Generator, slices: Slices, voxel: Sequence[int]) -> AttentionMap:
    index, row, column = slices.pixel_of(voxel)
    rows, columns = slices.box
    image = slices.values[index, rows, columns]
    row, column = row - rows.start, column - columns.start
    if not (0 <= row < image.shape[0] and 0 <= column < image.shape[1] and slices.body[index].any()):
        raise InputError(
            f"voxel {tuple(voxel)} is air that the network never sees; choose one nearer the body"
        )
    device = next(generator.parameters()).device
    planes = with_neighbours(
        slices.channels[:, :, rows, columns], np.array([index]), generator.context_mm, slices.slice_mm
    )
    seen, top, left = padded(generator, torch.tensor(planes, device=device))
    passes: list[Generated] = []
    with generator.register_forward_hook(lambda module, inputs, output: passes.append(output)):
        weights = generator.attention(seen, top + row, left + column)
    if weights is None:
        raise ModelError("this model's generator has no attention to show; give a UNest or a UNETR")

    def on_slice(maps: Tensor) -> np.ndarray:
        pixels = F.interpolate(maps[None].float(), seen.shape[2:])[0].cpu().numpy()
        return pixels[:, top : top + image.shape[0], left : left + image.shape[1]]

    made = passes[0] if passes else generator(seen)
    foreground = None if made.foreground is None else on_slice(made.foreground[0].sigmoid())[0]
    return AttentionMap(
        tuple(voxel), (row, column), image, on_slice(made.image[0])[0], foreground, on_slice(weights)
    )
