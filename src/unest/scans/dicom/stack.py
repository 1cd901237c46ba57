"""Turn the positions of frames into an even, right-angled grid, or refuse them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unest.errors import InputError
from unest.scans.dicom.headers import Frame
from unest.scans.grid import LPS_TO_RAS
from unest.scans.limits import check_voxels

SAME_PLACE_MM = 0.01
SAME_GAP = 0.03
"""As a share of the gap. Scanners round positions, some to a tenth of a millimetre."""
ROUNDING_MM = 0.1
MAX_LOST_IN_A_ROW = 2


@dataclass(frozen=True)
class Stack:
    frames: list[Frame]
    """In order along the normal."""
    shape: tuple[int, int, int]
    affine: np.ndarray
    offsets: np.ndarray | None
    """The grid index of each frame's first pixel, as (frames, 3); None if the frames are the grid."""


def stacks_of(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Group the frames by plane, size and pixel spacing, with the largest group first."""
    stacks: list[list[Frame]] = []
    for frame in frames:
        stack = next((stack for stack in stacks if _parallel(stack[0], frame)), None)
        if stack is None:
            stacks.append([frame])
        else:
            stack.append(frame)
    return sorted(stacks, key=len, reverse=True)


def arrange(frames: Sequence[Frame], thickness: float, name: str) -> Stack:
    """Go by positions alone: instance numbers repeat, and the sign of the tilt tag differs by vendor."""
    if (count := len(stacks_of(frames))) > 1:
        raise InputError(
            f"{name} has slices in {count} planes or sizes in one series; export one stack alone"
        )
    axes = _axes(frames[0], name)
    positions = np.array([frame.position for frame in frames])
    order = np.argsort(positions @ axes[:, 2], kind="stable")
    origin = positions[order[0]]
    offsets = np.linalg.solve(axes, (positions[order] - origin).T).T
    if not np.isfinite(offsets).all():
        raise InputError(f"{name} has slice positions that are not numbers; export it again")
    depths = offsets[:, 2]
    _refuse_repeats_and_holes(depths, name)

    step = depths[-1] / (len(frames) - 1) if len(frames) > 1 else thickness
    slices = len(frames)
    is_even = np.abs(depths - step * np.arange(slices)).max() <= max(
        SAME_GAP * step, min(ROUNDING_MM, step / 5)
    )
    if not is_even:
        slices = round(depths[-1] / _finest_gap(np.diff(depths))) + 1
        step = depths[-1] / (slices - 1)
    is_upright = np.abs(offsets[:, :2] * frames[0].spacing).max() <= min(
        ROUNDING_MM, min(frames[0].spacing) / 4
    )
    if is_upright:
        offsets[:, :2] = 0
    offsets[:, 2] /= step
    corner = np.append(np.floor(offsets[:, :2].min(axis=0) + 1e-3), 0)
    columns, rows = (
        int(size) for size in frames[0].size + np.ceil((offsets - corner)[:, :2].max(axis=0) - 1e-3)
    )
    check_voxels((columns, rows, max(slices, len(frames))), name)

    affine = np.eye(4)
    affine[:3, :3] = axes * [1, 1, step]
    affine[:3, 3] = origin + axes @ corner
    return Stack(
        [frames[index] for index in order],
        (columns, rows, slices),
        LPS_TO_RAS @ affine,
        None if is_even and is_upright else offsets - corner,
    )


def _parallel(a: Frame, b: Frame) -> bool:
    return a.size == b.size and math.dist(a.orientation + a.spacing, b.orientation + b.spacing) < 2e-3


def _axes(frame: Frame, name: str) -> np.ndarray:
    """Return as columns: one pixel along a row, one pixel down a column, and the unit normal."""
    along, down = np.reshape(frame.orientation, (2, 3))
    normal = np.cross(along, down)
    if not (abs(np.linalg.norm(normal) - 1) < 0.05 and all(0 < size < np.inf for size in frame.spacing)):
        raise InputError(f"{name} has an impossible ImageOrientationPatient or PixelSpacing; export it again")
    axes = np.column_stack([along, down, normal])
    return axes / np.linalg.norm(axes, axis=0) * [*frame.spacing, 1]


def _refuse_repeats_and_holes(depths: np.ndarray, name: str) -> None:
    gaps = np.diff(depths)
    if repeats := np.count_nonzero(gaps < SAME_PLACE_MM):
        raise InputError(
            f"{name} has {len(depths)} images at {len(depths) - repeats} positions, as with several echoes "
            "or time points in one series; export one of them alone"
        )
    # A few long gaps between equal neighbours are lost slices. A lasting change of gap is the protocol.
    for length in range(1, MAX_LOST_IN_A_ROW + 1):
        for start in np.flatnonzero(gaps[: len(gaps) - length + 1] > 1.5 * gaps.min(initial=np.inf)):
            neighbours = [gaps[index] for index in (start - 1, start + length) if 0 <= index < len(gaps)]
            if len(neighbours) < length or abs(neighbours[0] / neighbours[-1] - 1) > 3 * SAME_GAP:
                continue
            usual = sum(neighbours) / len(neighbours)
            multiples = gaps[start : start + length] / usual
            whole = multiples.round()
            tolerance = np.minimum(0.2, (whole + 1) * max(SAME_GAP / 2, ROUNDING_MM / usual))
            if whole.min() >= 2 and (np.abs(multiples - whole) <= tolerance).all():
                raise InputError(
                    f"{name} is missing {int(whole.sum()) - length} of its slices after slice {start + 1}: "
                    f"a gap of {gaps[start]:.3g} mm among gaps of {usual:.3g} mm; copy or export it again"
                )


def _finest_gap(gaps: np.ndarray) -> float:
    """Return the smallest gap that lasts, as the seam between two blocks can be any sliver."""
    lasting = gaps[1:][np.abs(np.diff(gaps)) <= SAME_GAP * gaps[1:]]
    return float(min(lasting.min(initial=np.inf), np.median(gaps)))
