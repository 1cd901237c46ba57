"""Ways to spoil an MR. Each takes voxels, their body, their spacing, and a strength up to 1."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

Spoil = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]


def _level(mr: np.ndarray, body: np.ndarray) -> float:
    return float(np.percentile(mr[body], 99))


def _along(mr: np.ndarray, axis: int) -> np.ndarray:
    """From 0 to 1 along one axis."""
    return np.linspace(0, 1, mr.shape[axis]).reshape([-1 if own == axis else 1 for own in range(3)])


def _distance(body: np.ndarray, spacing: np.ndarray, share: float) -> np.ndarray:
    """Millimetres from a voxel that lies deep in a slice, this far through the body."""
    index = int(np.quantile(np.flatnonzero(body.any((0, 1))), share))
    depth = ndimage.distance_transform_edt(np.pad(body[..., index], 1))[1:-1, 1:-1]
    centre = (*np.unravel_index(depth.argmax(), depth.shape), index)
    return np.sqrt(
        sum(
            ((n - c) * mm) ** 2
            for n, c, mm in zip(np.indices(body.shape, sparse=True), centre, spacing, strict=True)
        )
    )


def _rician(mr: np.ndarray, deviation: float) -> np.ndarray:
    real, imaginary = np.random.default_rng(0).normal(0, deviation, (2, *mr.shape))
    return np.hypot(mr + real, imaginary)


def _ghosts(mr: np.ndarray, share: float) -> np.ndarray:
    return np.abs(mr + share * (np.roll(mr, mr.shape[1] // 3, 1) - np.roll(mr, -mr.shape[1] // 3, 1)))


def _motion(mr: np.ndarray, pixels: float) -> np.ndarray:
    """Every line of k-space is taken with the body somewhere else."""
    shifts = np.random.default_rng(0).normal(0, pixels, mr.shape[1])
    phases = np.exp(-2j * np.pi * np.fft.fftfreq(mr.shape[1]) * shifts)[:, None]
    return np.abs(np.fft.ifft(np.fft.fft(mr, axis=1) * phases, axis=1))


def _fold_over(mr: np.ndarray, share: float) -> np.ndarray:
    folded, rows = mr.copy(), max(1, int(share * mr.shape[1]))
    middle = mr.shape[1] // 2
    folded[:, middle : middle + rows] += mr[:, middle - rows : middle][:, : mr.shape[1] - middle]
    return folded


def _mapped(mr: np.ndarray, body: np.ndarray, strength: float, values: list[float]) -> np.ndarray:
    level = _level(mr, body)
    return mr + strength * (np.interp(mr / level, [0, 0.3, 0.5, 1], values) * level - mr)


def _truncated(mr: np.ndarray, kept: float) -> np.ndarray:
    """Only the middle of k-space is taken, which blurs and rings."""
    inside = np.abs(np.fft.fftfreq(mr.shape[0])) < kept / 2
    return np.abs(np.fft.ifft(np.fft.fft(mr, axis=0) * inside[:, None, None], axis=0))


def _chemical_shift(mr: np.ndarray, body: np.ndarray, pixels: float) -> np.ndarray:
    fat = mr * np.clip(4 * mr / _level(mr, body) - 2, 0, 1)
    return mr - fat + ndimage.shift(fat, (pixels, 0, 0), order=1, mode="nearest")


def _equalised(mr: np.ndarray, body: np.ndarray) -> np.ndarray:
    shares = np.linspace(0, 1, 64)
    return np.interp(mr, np.quantile(mr[body], shares), shares) * _level(mr, body)


def _noise(mr: np.ndarray, body: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).normal(0, _level(mr, body), mr.shape)


USUAL: dict[str, Spoil] = {
    "Rician noise": lambda mr, body, mm, s: _rician(mr, 0.12 * s * _level(mr, body)),
    "noisy background": lambda mr, body, mm, s: np.where(
        body, mr, np.random.default_rng(0).uniform(0, s * _level(mr, body), mr.shape)
    ),
    "falloff across": lambda mr, body, mm, s: mr * (1 - 0.9 * s * _along(mr, 0)),
    "falloff along": lambda mr, body, mm, s: mr * (1 - 0.9 * s * _along(mr, 2)),
    "second station": lambda mr, body, mm, s: mr * (1 - 0.75 * s * (_along(mr, 2) > 0.5)),
    "dark fat": lambda mr, body, mm, s: _mapped(mr, body, s, [0, 0.45, 0.48, 0.2]),
    "fat image": lambda mr, body, mm, s: _mapped(mr, body, s, [0, 0, 0.1, 1]),
    "offset": lambda mr, body, mm, s: mr + 0.5 * s * _level(mr, body),
    "gamma below 1": lambda mr, body, mm, s: mr ** (0.5**s),
    "blank slices": lambda mr, body, mm, s: mr * (np.abs(_along(mr, 2) - 0.5) > 0.1 * s),
    "wrapped values": lambda mr, body, mm, s: (
        mr - 2 * (top := np.percentile(mr[body], 100 - 15 * s)) * (mr > top)
    ),
    "implant": lambda mr, body, mm, s: mr * np.clip((_distance(body, mm, 0.5) - 30 * s) / 4, 0, 1),
    "fold-over": lambda mr, body, mm, s: _fold_over(mr, 0.3 * s),
    "motion": lambda mr, body, mm, s: _motion(mr, 3 * s),
}

OTHER: dict[str, Spoil] = {
    "speckle": lambda mr, body, mm, s: mr * np.random.default_rng(0).lognormal(0, 0.5 * s, mr.shape),
    "ghosts": lambda mr, body, mm, s: _ghosts(mr, 0.5 * s),
    "blur": lambda mr, body, mm, s: ndimage.gaussian_filter(mr, 5 * s / mm),
    "gamma above 1": lambda mr, body, mm, s: mr ** (2.5**s),
    "saturated": lambda mr, body, mm, s: mr.clip(max=(1 - 0.65 * s) * _level(mr, body)),
    "surface coil": lambda mr, body, mm, s: (
        mr * (1 - 0.9 * s * np.exp(-((_distance(body, mm, 0.3) / 70) ** 2)))
    ),
    "saturation band": lambda mr, body, mm, s: mr * (np.abs(_along(mr, 1) - 0.55) > 0.07 * s),
    "spike": lambda mr, body, mm, s: np.abs(
        mr + 0.3 * s * _level(mr, body) * np.sin(60 * _along(mr, 0) + 40 * _along(mr, 1))
    ),
    "uneven slices": lambda mr, body, mm, s: mr * (1 - 0.7 * s * (np.arange(mr.shape[2]) % 2)),
    "inverted": lambda mr, body, mm, s: _mapped(mr, body, s, [0, 1, 0.7, 0.3]),
    "thresholded": lambda mr, body, mm, s: mr * (mr > 0.35 * s * _level(mr, body)),
    "clip": lambda mr, body, mm, s: mr * (_distance(body, mm, 0.7) > 28 * s),
}

UNSEEN: dict[str, Spoil] = {
    "ringing": lambda mr, body, mm, s: _truncated(mr, 0.2**s),
    "chemical shift": lambda mr, body, mm, s: _chemical_shift(mr, body, 4 * s),
    "zipper": lambda mr, body, mm, s: np.abs(
        mr + s * _noise(mr, body) * (np.abs(_along(mr, 0) - 0.45) < 0.02)
    ),
    "noisy middle": lambda mr, body, mm, s: np.abs(
        mr + 0.3 * s * _noise(mr, body) * np.exp(-(((_along(mr, 1) - 0.5) / 0.2) ** 2))
    ),
    "fat dark on one side": lambda mr, body, mm, s: (
        mr + _along(mr, 0) ** 2 * (_mapped(mr, body, s, [0, 0.3, 0.3, 0.15]) - mr)
    ),
    "bright middle": lambda mr, body, mm, s: (
        mr * (1 + 2 * s * np.exp(-((_distance(body, mm, 0.5) / 60) ** 2)))
    ),
    "few grey levels": lambda mr, body, mm, s: np.round(mr / _level(mr, body) * 4 / s),
    "interleaved motion": lambda mr, body, mm, s: np.where(
        np.arange(mr.shape[2]) % 2, ndimage.shift(mr, (0, 3 * s, 0), order=1, mode="nearest"), mr
    ),
    "equalised": lambda mr, body, mm, s: mr + s * (_equalised(mr, body) - mr),
    "enhancing mass": lambda mr, body, mm, s: mr * (1 + 2 * s * (_distance(body, mm, 0.4) < 25)),
    "dark bands": lambda mr, body, mm, s: mr * (1 - s * np.cos(7 * _along(mr, 0) + 5 * _along(mr, 1)) ** 16),
    "hot marker": lambda mr, body, mm, s: (
        mr + 10 * s * _level(mr, body) * ((_along(mr, 0) < 0.1 * s) & (_along(mr, 1) < 0.1))
    ),
}
"""No check, margin or augmentation may be chosen with these in view, or their rates mean nothing."""

KINDS = {"usual": USUAL, "other": OTHER, "unseen": UNSEEN}
