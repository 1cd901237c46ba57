"""Attention maps as one picture, with a row for each point."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from unest.atomic import atomically
from unest.model.attention import AttentionMap

PANEL_INCHES = 3.0


def write_attention_picture(path: Path, maps: Sequence[AttentionMap], block: int | None) -> None:
    """`block` counts from 1. None shows the mean over the blocks."""
    figure = Figure(figsize=(4 * PANEL_INCHES + 0.8, len(maps) * PANEL_INCHES), layout="constrained")
    for panels, found in zip(figure.subplots(len(maps), 4, squeeze=False), maps, strict=True):
        titles = (
            f"Input, voxel {found.voxel}",
            "No predicted foreground" if found.foreground is None else "Predicted foreground",
            f"Attention, block {block}" if block else "Attention, mean of the blocks",
            "Synthetic",
        )
        for panel, title, image in zip(panels, titles, (*[found.image] * 3, found.synthetic), strict=True):
            panel.imshow(image, cmap="gray", vmin=-1)
            panel.plot(
                *found.pixel[::-1], marker="*", markersize=13, color="#00e5ff", markeredgecolor="black"
            )
            panel.set_title(title, fontsize=10)
            panel.set_axis_off()
        if found.foreground is not None:
            panels[1].imshow(
                found.foreground, cmap="Greens", vmin=0, vmax=1.5, alpha=0.45 * (found.foreground > 0.5)
            )
        weights = 100 * (found.weights[block - 1] if block else found.weights.mean(0))
        shown = panels[2].imshow(weights, cmap="inferno", vmin=0, alpha=0.7)
        figure.colorbar(shown, ax=panels[2], shrink=0.7, label="% a token")
    with atomically(path) as partial:
        figure.savefig(partial, dpi=110)
