"""The page of a comparison: its tables, and every method's output and error on the same slices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unest.evaluation.scores import in_score_unit, score_unit, unit_of
from unest.evaluation.summary import KEYS, SummaryRow, legend, method_tables
from unest.prepare.plan import Plane
from unest.prepare.stack import Layout
from unest.prepare.subsets import spread_slices
from unest.report.comparison import CT_ERROR_HU
from unest.report.page import write_page
from unest.report.plots import COLOURS, Plot, colour_bar, line_plot
from unest.report.viewer import jpeg, on_grid
from unest.report.windows import Window, windows_for
from unest.scans.scan import Scan

CT_WINDOW = Window(-250, 650)
"""Shows fat against muscle and marrow against cortex in one picture."""


@dataclass(frozen=True)
class Still:
    """One slice of a test scan as a method made it. The pictures are data URIs."""

    direction: str
    scan: str
    aspect: float
    source: str
    reference: str
    synthetic: str
    error: str
    error_limit: float
    unit: str


def still(
    direction: str, name: str, source: Scan, made: Scan, real: Scan, mask: np.ndarray, plane: Plane
) -> Still:
    """Take the slice through the middle of the mask. Windows depend on the real scans alone."""
    layout, unit = Layout.of(real, plane), unit_of(real)
    inside = layout.view(mask)
    [index] = spread_slices(inside, 1)
    ours, theirs = (in_score_unit(scan, mask) for scan in (made, real))
    window = _window(replace(real, voxels=theirs, unit="8-bit" if unit == "16-bit" else unit))
    limit = CT_ERROR_HU if unit == "HU" else window.high / 2
    given, ours, theirs = (layout.view(voxels)[index] for voxels in (on_grid(source, real), ours, theirs))
    height, width = np.multiply(layout.shape[1:], layout.spacing[1:])
    return Still(
        direction,
        name,
        aspect=float(width / height),
        source=jpeg(given, _window(source)),
        reference=jpeg(theirs, window),
        synthetic=jpeg(ours, window),
        error=jpeg((ours - theirs) * inside[index], Window(-limit, limit, "RdBu_r")),
        error_limit=limit,
        unit=score_unit(unit),
    )


def _window(scan: Scan) -> Window:
    return CT_WINDOW if unit_of(scan) == "HU" else windows_for(scan)[0]


def write_methods_page(
    path: Path,
    rows: Sequence[SummaryRow],
    stills: Mapping[str, Sequence[Still]],
    notes: Sequence[str],
    facts: Mapping[str, str],
    curves: Mapping[str, Sequence[Mapping[str, float]]],
) -> None:
    """`stills` has the same slices, in the same order, for each method. `curves` has a run's of each."""
    galleries = [
        (
            own[0],
            colour_bar("RdBu_r", -own[0].error_limit, own[0].error_limit),
            dict(zip(stills, own, strict=True)),
        )
        for own in zip(*stills.values(), strict=True)
    ]
    write_page(
        path,
        "methods.html",
        title="Methods compared",
        tables={protocol: method_tables(rows, protocol).values() for protocol in KEYS},
        legend=legend(rows),
        notes=notes,
        galleries=galleries,
        facts=facts,
        plots=_score_plots(curves),
    )


def _score_plots(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> list[Plot]:
    """For each direction, as many plots as it takes to give each method its own colour."""
    plots = []
    for name in (name for name in next(iter(curves.values()))[-1] if name.startswith("score")):
        series = [(label, [(row["step"], row[name]) for row in rows]) for label, rows in curves.items()]
        for start in range(0, len(series), len(COLOURS)):
            plots.append(
                line_plot(name.removeprefix("score "), dict(series[start : start + len(COLOURS)]), "Step")
            )
    return plots
