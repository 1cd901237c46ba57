"""Random crops and slices of the stored scans. They are cut on the CPU, and finished on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unest.networks.inference import neighbour_steps
from unest.prepare.store import StoredScan
from unest.training.data.random import Random

PLACES_TRIED = 64
RARE_TISSUE_SHARE = 0.25
"""Of the crops, so many lie at the darkest of the places tried, and as many at the brightest."""
SKIN_MM = 5.0
LARGEST_ZOOM = 1.15
WIDEST_TURN = 0.25
"""Radians. Anatomy stays upright, since its place is what tells a sinus from bone."""
BEND = 0.06
"""How far a point may move, as a share of half the crop."""
CONTEXT_STRETCH = 1.3
LONE_SHARE = 0.06
"""So often a slice has no neighbour below, as often none above, and as often none at all."""
PLACE_SLACK = 0.03
"""How far apart, as a share of their scans, two matched slices may lie."""
TRUTHS = ("denoised", "target")
OUTERMOST_MM = 0.35
"""Zooming blends the outermost pixel's depth with the 0 beside it. Less than this is outside."""


class Crops(NamedTuple):
    """The stored layers, each as (examples, planes, rows, columns). The first plane is the slice itself."""

    planes: Tensor
    """What a generator takes: every channel of the slice, and then of each neighbour."""
    depth: Tensor
    bone_depth: Tensor | None = None
    denoised: Tensor | None = None
    mask: Tensor | None = None
    target: Tensor | None = None
    weight: Tensor | None = None
    """How much each pixel of the target counts."""

    @property
    def image(self) -> Tensor:
        return self.planes[:, :1]

    @property
    def channels(self) -> list[Tensor]:
        """Each channel with its neighbours."""
        return list(self.planes.unflatten(1, (self.depth.shape[1], -1)).unbind(2))

    def without_neighbours(self) -> "Crops":
        return Crops(
            self.image, self.depth[:, :1], *(None if layer is None else layer[:, :1] for layer in self[2:])
        )

    @property
    def tissue(self) -> Tensor:
        """The best guess at each pixel's tissue."""
        return self.channels[0] if self.denoised is None else self.denoised

    @property
    def body(self) -> Tensor:
        return (self.depth > OUTERMOST_MM).float()

    @property
    def foreground(self) -> Tensor:
        """What a generator should take for the slice's body."""
        return self.body[:, :1] if self.mask is None else (self.mask[:, :1] > 0.5).float()


@dataclass(frozen=True)
class Cuts:
    layers: dict[str, np.ndarray]
    size: int
    bends: Random | None = None
    """Turns and bends the crops."""

    def on(self, device: torch.device) -> Crops:
        cut = torch.from_numpy(np.concatenate(list(self.layers.values()), axis=1))
        cut = cut.to(device, non_blocking=device.type == "cuda").float()
        sizes = [layer.shape[1] for layer in self.layers.values()]
        layers = dict(zip(self.layers, cut.split(sizes, dim=1), strict=True))
        grid = _bent_grid(self.bends, self.size) if self.bends else None
        for name, planes in layers.items():
            layers[name] = planes.contiguous() if grid is None else _sampled(planes, grid, name in TRUTHS)
        return Crops(layers.pop("image"), **layers)


def cut_crops(
    scans: Sequence[StoredScan],
    rng: Random,
    size: int,
    context_mm: Sequence[float] = (),
    *,
    plain: bool = False,
) -> Cuts:
    """Cut crops near the body. Every scan is as likely as any other.

    Unless `plain`, they are mirrored, zoomed, turned and bent a little, and often lie at rare tissues.
    """
    cut = size if plain else round(size * LARGEST_ZOOM ** rng.common.uniform(-1, 1))
    examples = []
    for draw, tries in zip(rng.each(7).tolist(), rng.each(3, PLACES_TRIED), strict=True):
        which, aim, stretch, end, mirror, *offset = draw
        scan = scans[int(which * len(scans))]
        index, *centre = _place(scan, tries, 1 if plain else aim)
        steps = np.array(neighbour_steps(context_mm, scan.slice_mm * CONTEXT_STRETCH ** (2 * stretch - 1)))
        end /= LONE_SHARE
        steps = steps.clip(0 if end < 2 else -index, 0 if 1 < end < 3 else len(scan))
        top, left = (
            max(0, min(middle - int(cut * (0.2 + 0.6 * shift)), extent - cut))
            for middle, shift, extent in zip(centre, offset, scan.depth.shape[1:], strict=True)
        )
        window = _window(scan, index + steps, top, left, cut)
        examples.append(
            {name: _filled(p, cut)[..., :: -1 if mirror < 0.5 else 1] for name, p in window.items()}
        )
    return Cuts(_stacked(examples), size, None if plain else rng)


def cut_slices(
    scans: Sequence[StoredScan],
    rng: Random,
    size: int,
    context_mm: Sequence[float] = (),
    places: np.ndarray | None = None,
) -> Cuts:
    """Centre whole slices in air, and cut those that are too large at random.

    `places`, from 0 to 1, say about how far through its scan each slice lies.
    """
    chance, examples = rng.each(), []
    places = chance if places is None else (places + (chance - 0.5) * PLACE_SLACK).clip(0, 1 - 1e-9)
    for place, (which, *offset) in zip(places, rng.each(3), strict=True):
        scan = scans[int(which * len(scans))]
        top, left = (
            int(shift * (max(0, n - size) + 1)) for shift, n in zip(offset, scan.depth.shape[1:], strict=True)
        )
        indices = int(place * len(scan)) + np.array(neighbour_steps(context_mm, scan.slice_mm))
        window = _window(scan, indices, top, left, size)
        margins = [(0, 0), *(((size - n) // 2, (size - n + 1) // 2) for n in window["image"].shape[1:])]
        air = {name: -1 if name in ("image", "denoised", "target") else 0 for name in window}
        examples.append({name: np.pad(p, margins, constant_values=air[name]) for name, p in window.items()})
    return Cuts(_stacked(examples), size)


def _place(scan: StoredScan, tries: np.ndarray, aim: float) -> list[int]:
    """Return a slice, row and column in the body."""
    places = (tries * np.array(scan.depth.shape)[:, None]).astype(int)
    depth = scan.depth[*places]
    if aim >= 2 * RARE_TISSUE_SHARE:
        return places[:, np.argmax(depth > 0)].tolist()
    values = scan.layers.get("target", scan.image)[:, 0][*places] * (-1 if aim < RARE_TISSUE_SHARE else 1)
    return places[:, np.argmax(np.where(depth > SKIN_MM, values, -np.inf))].tolist()


def _window(scan: StoredScan, indices: np.ndarray, top: int, left: int, size: int) -> dict[str, np.ndarray]:
    indices = indices.clip(0, len(scan) - 1)
    return {
        name: np.concatenate(layer[indices, :, top : top + size, left : left + size])
        for name, layer in scan.layers.items()
    }


def _filled(pixels: np.ndarray, size: int) -> np.ndarray:
    """Mirror a small scan, since air would add a skin where the field of view cut through tissue."""
    if pixels.shape[1:] == (size, size):
        return pixels
    return np.pad(pixels, ((0, 0), (0, size - pixels.shape[1]), (0, size - pixels.shape[2])), "symmetric")


def _stacked(examples: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.stack([example[name] for example in examples]) for name in examples[0]}


def _sampled(planes: Tensor, grid: Tensor, is_truth: bool) -> Tensor:
    found = F.grid_sample(planes, grid, "bilinear", "reflection", True)
    if is_truth:  # a network learns any blur of its truth, and thin bone is then too faint
        found[:, :1] = F.grid_sample(planes[:, :1], grid, "bicubic", "reflection", True)
    return found


def _bent_grid(rng: Random, size: int) -> Tensor:
    """Return where each pixel of each crop lies in its cut, from -1 to 1."""
    x = torch.linspace(-1, 1, 4, device=rng.device)
    y, angle = x[:, None], rng.uniform(-WIDEST_TURN, WIDEST_TURN)
    knots = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], 1)
    knots += rng.uniform(-BEND, BEND, (2, 4, 4))
    return F.interpolate(knots, size, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
