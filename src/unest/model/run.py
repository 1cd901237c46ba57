"""One scan on its way through one generator, and the checks of what comes out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from unest.checks.regions import (
    NO_SIGNAL,
    Coarse,
    Finding,
    band_check,
    outline_check,
    signal_check,
    void_check,
)
from unest.checks.trials import slices_to_try, trial_checks, tried
from unest.networks.generator import Generator
from unest.networks.inference import (
    OTHER_VIEWS,
    PLAIN,
    View,
    translate_slices,
    translate_stack,
    with_neighbours,
)
from unest.networks.smoothing import smoothed_stack
from unest.prepare.plan import Plan
from unest.prepare.resizing import resize
from unest.prepare.slices import Slices

SLICES_AT_ONCE = 32


class Run:
    """Pure air does not go through the network."""

    def __init__(self, generators: Sequence[Generator], slices: Slices, plan: Plan, side: int) -> None:
        self.there, self.back, self.slices, self.plan = generators[side], generators[1 - side], slices, plan
        self.start, self.end = plan.domains[side], plan.domains[1 - side]
        self.has_body, self.box = np.asarray(slices.body.any((1, 2))), slices.box
        self.inputs = slices.channels[:, :, *self.box]
        self.tried = slices_to_try(slices.body)
        self._made_of_tried = np.empty(0)
        self._coarse: list[Coarse] = []

    def on_the_scans_grid(
        self, shape: tuple[int, ...], uncertainty: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        made, restore = self._translated(PLAIN), self.end.intensity.restore
        self._made_of_tried = made[self.tried]
        made = self._smoothed(made)

        def real(whole: np.ndarray) -> np.ndarray:
            self._coarse.append(Coarse.of(whole, self.end, self.plan))
            return restore(whole)

        voxels = self._on_the_grid(made, -1, shape, real)
        if not uncertainty:
            return voxels, None
        restore(made)
        squares = np.zeros_like(made)
        for view in OTHER_VIEWS:
            squares += (restore(self._smoothed(self._translated(view))) - made) ** 2
        return voxels, self._on_the_grid(squares / len(OTHER_VIEWS), 0, shape, np.sqrt)

    def findings(self, usual: Mapping[str, float]) -> list[Finding]:
        """Check what `on_the_scans_grid` made."""
        named, values = self.slices.layout.named, np.concatenate([part.values for part in self._coarse])
        made = Coarse(values, self.end, self._coarse[0].pixel_mm)
        findings = [outline_check(made, named)]
        # Only Hounsfield units tell air from dark tissue, and PET's signal spills out of the body.
        if self.end.unit == "HU" and self.start.modality != "pet":
            source = Coarse.of(self.slices.values, self.start, self.plan)
            findings.append(signal_check(source, made, named))
            if NO_SIGNAL in usual:
                findings += [void_check("Signal voids", source, usual, named), band_check(source, named)]
        if "air" in usual:
            ct = made if self.end.unit == "HU" else Coarse.of(self.slices.values, self.start, self.plan)
            findings.append(void_check("Air and bone", ct, usual, named))
        if "Steady" in usual:
            planes = with_neighbours(self.inputs, self.tried, self.there.context_mm, self.slices.slice_mm)
            there, back = (partial(translate_slices, generator) for generator in (self.there, self.back))
            found = tried(planes, self._made_of_tried, there, back, self.start, self.plan.pixel_mm)
            findings += [(check, None) for check in trial_checks(found, usual, self.tried.tolist(), named)]
        return findings

    def marked(self, regions: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        """Return the findings' regions on the scan's grid."""
        voxels, layout = np.empty(shape, np.float32, order="F"), self.slices.layout
        layout.view(voxels)[:] = resize(np.logical_or.reduce(regions), layout.shape[1:]) > 0.5
        return voxels

    def _translated(self, view: View) -> np.ndarray:
        """Return the body's box, in the networks' range."""
        made = np.full(self.inputs[:, 0].shape, -1, np.float32)
        made[self.has_body] = translate_stack(
            self.there, self.inputs, self.slices.slice_mm, np.flatnonzero(self.has_body), view
        )
        return made

    def _smoothed(self, made: np.ndarray) -> np.ndarray:
        return smoothed_stack(made, self.inputs, self.there.smoothing_mm, self.slices.slice_mm)

    def _on_the_grid(
        self,
        boxed: np.ndarray,
        air: float,
        shape: tuple[int, ...],
        finish: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Put air around the body's box, `finish` those slices, and resample them to the scan's grid."""
        voxels, layout = np.empty(shape, np.float32, order="F"), self.slices.layout
        for start in range(0, len(boxed), SLICES_AT_ONCE):
            part = slice(start, start + SLICES_AT_ONCE)
            whole = np.full(self.slices.values[part].shape, air, np.float32)
            whole[:, *self.box] = boxed[part]
            layout.view(voxels)[part] = resize(finish(whole), layout.shape[1:])
        return voxels
