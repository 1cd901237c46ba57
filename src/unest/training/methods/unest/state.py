"""What the default method keeps: the simulation, the teacher, and the targets of the real scans."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, partial
from typing import cast

import torch
from torch import Tensor

from unest.networks.generator import Generator
from unest.networks.inference import MIRRORED, PLAIN, View, translate_stack
from unest.networks.smoothing import smoothed_stack
from unest.prepare.store import StoredScan
from unest.tensor_files import Tensors, prefixed, under
from unest.training.atlases.fusion import fused, taught
from unest.training.atlases.library import Library
from unest.training.atlases.targets import NONE, Target, Targets
from unest.training.data.loader import Scans
from unest.training.methods.unest.settings import WarmStartSettings
from unest.training.pairs.realignment import realigned
from unest.training.simulation.contrast import Contrast, Roles
from unest.training.simulation.fit import fit_contrast
from unest.training.simulation.patterns import draw_patterns
from unest.training.simulation.simulator import Simulator
from unest.training.state import MethodState


class WarmStart(MethodState):
    def start(self, stored: Tensors) -> None:
        loader = self.loader
        self.settings, self.roles = cast(WarmStartSettings, loader.settings), Roles(loader.plan)
        seed, steps = self.settings.seed, self.settings.contrast_steps
        self.student = cast(Generator, self.averaged[self.roles.imitated])
        self.teacher = deepcopy(self.student)
        """The generator as the warm start left it. A student that taught itself alone would drift."""
        self.is_warming, self.warm_steps = False, int(stored.get("warm_steps", 0))
        channels = range(loader.scans[self.roles.imitated][0].image.shape[1])
        if stored:
            self.contrasts = [Contrast(**under(_contrast_name(channel), stored)) for channel in channels]
            self.teacher.load_state_dict(under(f"teachers.{self.roles.imitated}", stored))
        else:
            self.contrasts = self.processes.from_leader(
                lambda: [
                    fit_contrast(loader.scans, loader.plan, seed, steps, channel) for channel in channels
                ]
            )
        drawn = draw_patterns(self.settings.crop, seed)
        patterns = {name: torch.from_numpy(values).to(loader.device) for name, values in drawn.items()}
        self.simulators = [Simulator(self.roles, contrast, patterns) for contrast in self.contrasts]
        self.targets = Targets(
            loader.scans[self.roles.imitated], self.scratch, "target", stored.get("targets")
        )
        none_yet = torch.full([len(loader.scans[self.roles.imitated])], float(NONE))
        self._trusted = stored.get("trusted", none_yet).numpy().copy()
        # What is made of PET shows too little to align a pair on.
        pairs = () if self.roles.is_coarse else loader.pairs[self.roles.imitated]
        self.realigned = Targets(pairs, self.scratch, "realigned", stored.get("realigned"))

    def advance(self, step: int, share: float) -> str:
        if self.settings.is_warming(step, share):
            self.is_warming, self.warm_steps = True, step + 1
            return "warm start"
        self._follow()
        self.is_warming = False
        for targets, make in ((self.targets, self._from_atlases), (self.realigned, self._from_own_scan)):
            for number in targets.due(step, step - self.warm_steps):
                trusted = self.processes.from_leader(partial(_write, targets, make, number, step))
                targets.take(number, step)
                if targets is self.targets:
                    self._trusted[number] = trusted
        done, total = len(self.targets.scans), len(self.loader.scans[self.roles.imitated])
        return "real scans" if done == total else f"real scans, {done} of {total} registered"

    def _follow(self) -> None:
        if self.is_warming:
            self.teacher.load_state_dict(self.student.state_dict())

    def tensors(self) -> Tensors:
        self._follow()
        tensors = prefixed(f"teachers.{self.roles.imitated}", self.teacher.state_dict())
        for channel, contrast in enumerate(self.contrasts):
            tensors |= prefixed(_contrast_name(channel), vars(contrast))
        tensors |= {"targets": self.targets.saved(), "realigned": self.realigned.saved()}
        return tensors | {"warm_steps": torch.tensor(self.warm_steps), "trusted": torch.tensor(self._trusted)}

    @property
    def trust(self) -> float:
        """The share of the real scans' bodies on which the atlases agree."""
        known = self._trusted[self._trusted != NONE]
        return 0.0 if self.is_warming or not known.size else float(known.mean())

    @property
    def pairs(self) -> Scans:
        """The imitated side's scans that have their own person's other scan as their target."""
        return self.realigned.scans or self.loader.pairs[self.roles.imitated]

    @cached_property
    def library(self) -> Library:
        return Library(self.loader.scans[self.roles.guide], self.roles, self.loader.device)

    def _from_atlases(self, number: int) -> Target:
        scan = self.loader.scans[self.roles.imitated][number]
        latest = self._translated(self.student, scan)
        early = self._translated(self.teacher, scan).lerp(self._translated(self.teacher, scan, MIRRORED), 0.5)
        depth = torch.tensor(scan.depth, device=self.loader.device)
        target = taught(early, latest, depth, self.roles)
        # Two scans of one modality show the same anatomy, so other people's could only take some away.
        if not (self.settings.atlases and scan.depth.any() and len(set(self.roles.modalities)) == 2):
            return Target(target, torch.ones_like(target))
        votes = self.library.registered(latest, depth, scan.slice_mm, self.settings.atlases)
        return fused(target, votes, depth, scan.slice_mm, self.roles)

    def _from_own_scan(self, number: int) -> Target:
        scan, own = (self.loader.pairs[side][number] for side in (self.roles.imitated, self.roles.guide))
        return realigned(self._translated(self.student, scan), scan, own, self.roles)

    def _translated(self, generator: Generator, scan: StoredScan, view: View = PLAIN) -> Tensor:
        made = translate_stack(generator, scan.image, scan.slice_mm, view=view)
        made = smoothed_stack(made, scan.image, generator.smoothing_mm, scan.slice_mm)
        return torch.from_numpy(made).to(self.loader.device)


def _write(targets: Targets, make: Callable[[int], Target], number: int, step: int) -> float:
    targets.write(number, step, target := make(number))
    return target.trusted


def _contrast_name(channel: int) -> str:
    return f"contrast {channel}" if channel else "contrast"
