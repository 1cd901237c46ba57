"""Checks that try the networks again on a few slices, and compare with how the training scans fared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from unest.checks import Check
from unest.checks.regions import SliceNames
from unest.prepare.morphology import shrink
from unest.prepare.plan import Domain
from unest.prepare.subsets import spread

FEWEST_TRIED, MOST_TRIED, SLICES_A_TRIAL = 3, 6, 16
SHADING_MM = 50.0
TISSUE = -0.7
NOISE_LIKE = 0.35
"""Neighbouring pixels of noise differ by over half their mean, and those of tissue by about a tenth."""


@dataclass(frozen=True)
class Trial:
    passes: str
    fails: str
    factor: float
    slack: float
    """A scan fails beyond the worst training scan's value times `factor`, plus `slack`."""


TRIALS = {
    "Background": Trial(
        "the input's air is as dark as in the training scans",
        "nothing in the input is as dark as air; give the values that the scanner wrote, with no offset",
        1,
        0.08,
    ),
    "Noise": Trial(
        "what became tissue does not look like noise",
        "noise became tissue; mask the background, as an MP2RAGE needs, or give a less noisy scan",
        1,
        0.08,
    ),
    "Contrast": Trial(
        "its tissues differ in brightness as those of the training scans do",
        "its tissues are all about as bright; it may be another contrast, or clipped",
        1,
        0.13,
    ),
    "Input explained": Trial(
        "the translation back resembles the input",
        "the translation back does not resemble the input; it may be another contrast, or have artefacts",
        1,
        0.005,
    ),
    "Brightness": Trial(
        "its tissues are as bright as the model expects them to be",
        "its tissues are brighter or darker than the model expects; it may be another contrast",
        1.1,
        0.25,
    ),
    "Steady": Trial(
        "a mirrored input gives the same output",
        "a mirrored input gives another output, so the model is guessing",
        1.25,
        0.002,
    ),
}

Translate = Callable[[np.ndarray], np.ndarray]


def slices_to_try(body: np.ndarray) -> np.ndarray:
    """Return the numbers of a few slices, but none of those that only graze the body."""
    areas = np.count_nonzero(body[:, ::2, ::2], axis=(1, 2))
    large = np.flatnonzero(areas >= areas.max() / 2)
    return large[spread(len(large), int(np.clip(len(body) // SLICES_A_TRIAL, FEWEST_TRIED, MOST_TRIED)))]


def tried(
    planes: np.ndarray,
    made: np.ndarray,
    translate: Translate,
    back: Translate,
    start: Domain,
    pixel_mm: float,
) -> dict[str, np.ndarray]:
    """Return each trial's value for each slice. `made` is the translation of `planes`."""
    given, returned = planes[:, 0].astype(np.float32) + 1, back(made) + 1
    body = (made > TISSUE) | (given > 1 + TISSUE)

    def mean(values: np.ndarray, where: np.ndarray = body) -> np.ndarray:
        return (values * where).sum((1, 2)) / where.sum((1, 2)).clip(1)

    def smooth(values: np.ndarray, pixels: int) -> np.ndarray:
        return ndimage.uniform_filter(values, (1, pixels, pixels))

    # The way back cannot know the scan's gain or its shading.
    wide = max(3, round(SHADING_MM / pixel_mm))
    gain = (smooth(given * body, wide) + 0.01) / (smooth(returned * body, wide) + 0.01)
    scale = (mean(returned) + 0.01) / (mean(given) + 0.01)
    values = {
        "Input explained": mean(np.abs(smooth(given - gain * returned, 3))) * scale,
        "Brightness": np.abs(np.log(scale)),
        "Steady": mean(np.abs(translate(planes[..., ::-1].copy())[..., ::-1] - made)),
    }
    if start.modality == "mr":
        steps = np.abs(np.diff(given, append=given[..., -1:])) + np.abs(
            np.diff(given, axis=1, append=given[:, -1:])
        )
        is_noise = smooth(steps, 7) > 2 * NOISE_LIKE * smooth(given, 7)
        values |= {
            "Background": np.percentile(given, 0.5, axis=(1, 2)),
            "Noise": mean(is_noise, made > TISSUE),
            "Contrast": np.array(list(map(_flatness, smooth(given, 3), shrink(made > TISSUE, 3)))),
        }
    return values


def _flatness(signal: np.ndarray, tissue: np.ndarray) -> float:
    """Return how bright dark tissue is, as a share of bright tissue."""
    dark, bright = np.percentile(signal[tissue], [10, 98]) if tissue.any() else (1, 1)
    return float((dark + 1e-3) / (bright + 1e-3))


def trial_checks(
    values: Mapping[str, np.ndarray], usual: Mapping[str, float], indices: Sequence[int], named: SliceNames
) -> list[Check]:
    checks = []
    for name, trial in TRIALS.items():
        if name in usual:
            found, limit = float(values[name].mean()), usual[name] * trial.factor + trial.slack
            where = named(
                [index for index, value in zip(indices, values[name], strict=True) if value > limit]
            )
            text = trial.passes if found <= limit else f"in {where}, of {len(indices)} tried, {trial.fails}"
            checks.append(Check(name, found <= limit, f"{text} ({found:.3f}; the limit is {limit:.3f})"))
    return checks
