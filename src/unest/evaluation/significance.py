"""Is one method better than another? People are the samples, not slices or seeds."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

LEVEL = 0.05


def paired_p(these: np.ndarray, those: np.ndarray) -> float | None:
    """Return the two-sided p of a paired t-test, over the people for whom both scores are defined."""
    differences = (these - those)[np.isfinite(these - those)]
    if len(differences) < 2 or not np.ptp(differences):
        return None
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Correct for the number of tests, by Holm's steps."""
    adjusted: list[float | None] = [None] * len(p_values)
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = max(highest, min(1.0, (len(ranked) - rank) * p))
    return adjusted
