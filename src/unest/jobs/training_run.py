"""One run in its folder: prepare the scans, train, and hand over the model."""

import logging
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from unest.atomic import atomically
from unest.errors import InputError, OutputError
from unest.jobs.configuring import Values, resolve
from unest.jobs.own_masks import mask_slices, match_masks
from unest.jobs.run_folder import RunFolder, fingerprint
from unest.jobs.run_outputs import RunOutputs
from unest.jobs.sam_masks import fill_sam_masks
from unest.jobs.validation_pairs import aligned_pairs
from unest.model.file import load
from unest.model.model import Model
from unest.networks.sam import require_transformers
from unest.prepare.cohort import MaskOf, prepare_cohort
from unest.prepare.store import Cohort, Side
from unest.scans.finding import Found
from unest.training.checkpoint import Progress, read_checkpoint
from unest.training.contrast import Contrast
from unest.training.feed import Feed
from unest.training.fitting import fit_contrast
from unest.training.judge import AlignedPair, Judge, hold_out
from unest.training.loop import Loop, best_in
from unest.training.methods import METHODS
from unest.training.settings import Settings
from unest.training.team import Team, assembled
from unest.training.trainer import Trainer, under

logger = logging.getLogger(__name__)

OnProgress = Callable[[str, float], None]
"""Takes what is being done, and the share of it that is done."""


@dataclass(frozen=True)
class Prepared:
    settings: Settings
    cohort: Cohort
    pairs: list[AlignedPair]


def check_settings(chosen: Values) -> Settings:
    """Refuse a wrong setting or a missing extra, before anything is read."""
    settings = resolve(chosen)
    with torch.device("meta"), torch.random.fork_rng(devices=[]):
        settings.generator.build()
    if settings.masks == "sam":
        require_transformers()
    return settings


@dataclass(frozen=True)
class TrainingRun:
    folder: RunFolder
    chosen: Values
    device: str
    on_progress: OnProgress
    tensorboard: bool = False
    held_out: tuple[Collection[str], Collection[str]] = ((), ())
    """Names of the scans that judge the model, where the settings are not to choose them."""
    sam_masks: Path | None = None
    """Where several runs share SAM's masks."""

    def finish(self, find_sets: Callable[[], Sequence[list[Found]]]) -> Model:
        """Train to the end of the budget. The sets are source, target, and any two of validation pairs."""
        with assembled(self.device) as team, ExitStack() as held:

            def lead() -> Prepared | None:
                sets = find_sets()
                held.enter_context(self.folder.claimed())
                return self._prepare(sets, self._settings(team), team.device)

            if prepared := team.from_leader(lead):
                self._learn(prepared, team)
            model = load(self.folder.model, device=str(team.device))
            if team.leads:
                shutil.rmtree(self.folder.cache, ignore_errors=True)
                self._tell_verdict(model)
        return model

    def _settings(self, team: Team) -> Settings:
        settings = resolve(self.chosen, on_gpu=team.device.type == "cuda", stored=self.folder.stored_values())
        if settings.batch % team.share.processes:
            raise InputError(
                f"a batch of {settings.batch} cannot be shared by {team.share.processes} processes; "
                "set batch to a multiple"
            )
        return settings

    def _prepare(
        self, sets: Sequence[list[Found]], settings: Settings, device: torch.device
    ) -> Prepared | None:
        """Return None where there is nothing left to do."""
        folder, start = self.folder, time.monotonic()
        masks = match_masks(settings.own_masks, sets[:2]) if settings.own_masks else {}
        data = fingerprint([*sets, list(masks.values())] if masks else sets)
        folder.refuse_another_run(settings, data)
        progress = folder.progress()
        if progress.has_finished(settings) and folder.model.exists():
            logger.info(
                "%s is finished, after %d steps; a larger budget would extend it", folder.path, progress.step
            )
            return None
        index = folder.cache / "cohort.json"
        if progress.step and index.exists():
            cohort = Cohort.model_validate_json(index.read_bytes())
        else:
            cohort = self._store(sets[:2], settings, partial(mask_slices, masks) if masks else None, device)
            with atomically(index) as unfinished:
                unfinished.write_text(cohort.model_dump_json(), encoding="utf-8")
        pairs = aligned_pairs(sets[2], sets[3], cohort.plan) if sets[2:] else []
        folder.record(settings, data)
        plan = cohort.plan
        logger.info(
            "prepared %d %s and %d %s scans in %.0f s: %s slices, %g mm pixels",
            *(len(sets[0]), plan.source.label, len(sets[1]), plan.target.label),
            *(time.monotonic() - start, plan.plane, plan.pixel_mm),
        )
        if progress.step:
            logger.info("going on from step %d", progress.step)
        return Prepared(settings, cohort, pairs)

    def _store(
        self, sets: Sequence[list[Found]], settings: Settings, own_masks: MaskOf | None, device: torch.device
    ) -> Cohort:
        cache, with_sam = self.folder.cache, settings.masks == "sam"
        shutil.rmtree(cache, ignore_errors=True)
        try:
            cache.mkdir()
            cohort = prepare_cohort(
                sets,
                cache,
                plane=settings.plane,
                pixel_mm=settings.pixel_mm,
                field_pixels=None if settings.sampling == "crops" else settings.crop,
                # SAM comes afterwards, once the slices are counted and its time can be told.
                mask_of=(lambda found, scan, slices: slices.body) if with_sam else own_masks,
                on_progress=partial(self.on_progress, "preparing"),
            )
        except OSError as error:
            raise OutputError(
                f"cannot write the prepared slices to {self.folder.path}: {error.strerror}"
            ) from error
        if with_sam:
            scans = [scan for side in cohort.scans(cache, "r+") for scan in side]
            kept = self.sam_masks or self.folder.sam_masks
            fill_sam_masks(scans, settings.sam_model, kept, device, partial(self.on_progress, "SAM masks"))
        return cohort

    def _learn(self, prepared: Prepared, team: Team) -> None:
        folder, settings, cohort = self.folder, prepared.settings, prepared.cohort
        everyone = cohort.scans(folder.cache)
        splits = [_split(*own, settings) for own in zip(cohort.sides, self.held_out, strict=True)]
        training, held_out = (
            [[scans[number] for number in split[part]] for scans, split in zip(everyone, splits, strict=True)]
            for part in (0, 1)
        )
        resumed = team.from_leader(folder.checkpoint.exists)
        progress, tensors = read_checkpoint(folder.checkpoint) if resumed else (Progress(), {})
        progress.epoch_steps = max(sum(map(len, scans)) for scans in training) / settings.batch
        contrast = None
        if METHODS[settings.method].simulates:
            fit = partial(fit_contrast, training, cohort.plan, settings.seed, settings.contrast_steps)
            contrast = Contrast(**under("contrast", tensors)) if resumed else team.from_leader(fit)
        trainer = Trainer(Feed(training, cohort.plan, contrast, settings, team.share, team.device))
        if resumed:
            trainer.restore(tensors)
        judge = Judge(cohort.plan, held_out, everyone, prepared.pairs, settings.generator.canvas)
        outputs = RunOutputs(
            folder,
            settings,
            cohort,
            everyone,
            [held for _, held in splits],
            str(team.device),
            self.tensorboard,
        )

        def on_step(now: Progress) -> None:
            if team.leads:
                self.on_progress(f"training: {now.phase}", now.share_of(settings))

        best = best_in(tensors, progress)
        Loop(trainer, judge, team, folder.checkpoint, progress, best, outputs.publish, on_step).run()

    def _tell_verdict(self, model: Model) -> None:
        for side in (0, 1):
            failures = [check.detail for check in model.verdict(reverse=bool(side)) if not check.passed]
            if failures:
                logger.warning(
                    "%s failed its checks, so translate needs --force: %s",
                    model.plan.direction(side),
                    "; ".join(failures),
                )
            else:
                logger.info("%s passed its checks", model.plan.direction(side))
        logger.info("the model is %s, and the report %s", self.folder.model, self.folder.report)


def _split(side: Side, names: Collection[str], settings: Settings) -> tuple[list[int], list[int]]:
    """Return the numbers of the scans to train on, and to judge by."""
    held = [number for number, entry in enumerate(side.entries) if entry.name in names]
    if not held:
        return hold_out(len(side.entries), settings.held_out, settings.seed)
    return sorted(set(range(len(side.entries))) - set(held)), held
