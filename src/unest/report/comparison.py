"""A synthetic scan beside its reference: both, their difference, and their histograms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unest.evaluation.regions import sample
from unest.evaluation.scores import in_score_unit, score_unit, unit_of
from unest.report.plots import Plot, histogram
from unest.report.viewer import Panel, on_grid, scan_panel
from unest.report.windows import Window, upper_level
from unest.scans.scan import Scan

CT_ERROR_HU = 400.0


def comparison_panels(synthetic: Scan, reference: Scan, mask: np.ndarray) -> list[Panel]:
    """Return synthetic, reference and error, in the unit that they are scored in."""
    unit = unit_of(reference)
    name = score_unit(unit)
    made = in_score_unit(
        replace(synthetic, voxels=on_grid(synthetic, reference), affine=reference.affine), mask
    )
    real = in_score_unit(reference, mask)
    error = made - real
    error *= mask
    limit = CT_ERROR_HU if unit == "HU" else upper_level(error)
    shown = replace(reference, voxels=real, unit="8-bit" if unit == "16-bit" else unit)
    return [
        scan_panel("Synthetic", replace(shown, voxels=made), shown, like=shown),
        scan_panel("Reference", shown, shown),
        Panel(f"Synthetic − reference, {name}", error, [Window(-limit, limit, "RdBu_r")], name),
    ]


def comparison_plots(panels: Sequence[Panel], mask: np.ndarray) -> list[Plot]:
    made, real, error = (sample(panel.voxels, mask) for panel in panels)
    return [
        histogram("Values inside the mask", {"Synthetic": made, "Reference": real}, panels[2].unit),
        histogram("Error inside the mask", {"Error": error}, panels[2].title),
    ]
