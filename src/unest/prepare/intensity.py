"""From real units to the networks' range, where air is -1, and back."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from unest.modalities import PICTURE_MAXIMUM, Unit
from unest.prepare.slicewise import slicewise

Knots = tuple[tuple[float, float], ...]

FIXED_KNOTS: dict[Unit, Knots] = {
    # Soft tissue is a tenth of the scale and most of the body, so it gets more of the range.
    "HU": ((-1024, -1.015), (-1000, -1), (-200, -0.5), (200, 0), (1500, 0.8), (3071, 1)),
    # Roughly logarithmic, so that a tumour does not drown the tissue around it.
    "SUV": ((0, -1), (0.5, -0.5), (1, -0.15), (2, 0.2), (5, 0.55), (15, 0.8), (100, 1)),
    # In multiples of the scan's own bright level.
    "relative": ((0, -1), (1.5, 1)),
}


class IntensityMap(BaseModel):
    """A piecewise-linear map. Values beyond its ends are clipped."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    knots: Knots = Field(min_length=2)
    """(real value, network value), both rising."""
    typical_level: float | None = None
    """For relative units: the cohort's median bright level, which an output is given."""

    @classmethod
    def for_cohort(cls, unit: Unit, darkest: list[float], levels: list[float]) -> "IntensityMap":
        """Choose the map from each scan's lowest value and bright level."""
        if unit in FIXED_KNOTS:
            level = float(np.median(levels)) if unit == "relative" else None
            return cls(knots=FIXED_KNOTS[unit], typical_level=level)
        # A 16-bit picture often uses 12 bits, or an offset, so the part in use gets the range.
        air, top = float(np.median(darkest)), PICTURE_MAXIMUM[unit]
        slope = 1.7 / max(max(levels) - air, 1)
        return cls(knots=((0, -1 - slope * air), (top, -1 + slope * (top - air))))

    def at(self, value: float) -> float:
        """Return where one real value lies in the networks' range."""
        return float(np.interp(value, *np.array(self.knots).T))

    def normalise(self, values: np.ndarray, level: float) -> np.ndarray:
        """Map, in place, a stack whose bright level is `level`."""
        real, network = np.array(self.knots).T
        return _interpolate(values, real * (level if self.typical_level else 1), network)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Map a stack back to real units, in place."""
        real, network = np.array(self.knots).T
        return _interpolate(values, network, real * (self.typical_level or 1))


def bright_level(slices: np.ndarray, body: np.ndarray) -> float:
    """Return the 99th percentile inside the body."""
    inside = sample(slices)[sample(body)]
    return float(np.percentile(inside, 99) if inside.size else slices.max())


def sample(slices: np.ndarray, about: int = 300_000) -> np.ndarray:
    """Return evenly spread voxels: the same places for any two stacks of one shape."""
    # A stride that is a multiple of the row length would read one column only.
    stride = max(1, slices.size // about)
    while np.gcd(stride, slices.shape[-1]) > 1:
        stride += 1
    return slices.reshape(-1)[::stride]


def _interpolate(values: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return slicewise(lambda part: np.interp(part, before, after), values, values)
