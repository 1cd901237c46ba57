"""Train several methods with several seeds on one dataset, and score them on the same people."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from unest.atomic import atomically, claim_folder
from unest.cohort.splitting import Split, people, refuse_tested, split_by_person, with_test_set
from unest.errors import InputError, ModelError, OutOfMemory, TrainingError, enough_memory
from unest.evaluation.summary import Result, SummaryRow, legend, method_tables, summary
from unest.jobs.compare.scorer import Scored, TestScorer
from unest.jobs.compare.variants import variants
from unest.jobs.locks import held
from unest.jobs.train import Spec, find_sides
from unest.jobs.train.config import chosen_values
from unest.jobs.train.folder import RunFolder
from unest.jobs.train.run import OnProgress, TrainingRun, check_settings
from unest.jobs.train.sets import Names, ScanSets, with_pairs
from unest.model.channels import find_channels
from unest.report.methods import write_methods_page
from unest.report.tables import as_latex, as_markdown, write_csv

logger = logging.getLogger(__name__)

MOST_SEEDS = 100
TABLES = {"table": "mask", "table-whole-slices": "paper", "table-paper-protocol": "paper"}
"""Which scores each file holds. The last is an earlier name of the second, which scripts may still read."""


@dataclass(frozen=True)
class Comparison:
    summary: list[SummaryRow]
    results: list[Result]
    notes: list[str]
    failed: dict[str, str]
    """The reason for each method that is missing from the tables."""

    @property
    def standings(self) -> list[SummaryRow]:
        """The same as `summary`."""
        return self.summary


def compare(
    source: Spec,
    target: Spec,
    *,
    out: Spec,
    methods: Sequence[str] = (),
    seeds: int = 1,
    test: tuple[Spec, Spec] | None = None,
    test_masks: Spec | None = None,
    pairs: tuple[Spec, Spec] | None = None,
    channel: Spec | Sequence[Spec] = (),
    test_channel: Spec | Sequence[Spec] = (),
    source_modality: str | None = None,
    target_modality: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    masks: Spec | None = None,
    sam_model: Spec | None = None,
    config: Spec | Mapping[str, Any] | None = None,
    source_series: str | int | None = None,
    target_series: str | int | None = None,
    force: bool = False,
    device: str = "auto",
    on_progress: OnProgress = lambda stage, share: None,
) -> Comparison:
    """Write a run for each method and seed to `out`, with the tables and `report.html`. Resumes like `train`.

    `test` is two sets of aligned scans, matched by name. Without it the people are split 8:1:1.
    The others are tested against the first of `methods`, which by default are all there are.
    """
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"there cannot be {seeds} seeds; give 1 to {MOST_SEEDS}")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("compare runs in one process; start it without torchrun")
    options = {"minutes": minutes, "steps": steps, "epochs": epochs, "masks": masks, "sam_model": sam_model}
    wanted = [methods] if isinstance(methods, str) else methods
    chosen = variants(wanted, chosen_values(config, {}), chosen_values(None, options))
    first, *_ = map(check_settings, chosen.values())

    series, out = (source_series, target_series), Path(out)
    sources, targets = find_sides((source, target), (source_modality, target_modality), series)
    if test:
        split = with_test_set(sources, targets, find_sides(test, (sources[0].kind, targets[0].kind), series))
    else:
        split = split_by_person(sources, targets)
    if pairs and not test:
        raise InputError("with --pairs, give other people's aligned scans with --test SOURCE TARGET")
    sides, names = list(split.sets), list[Names]()
    if pairs:
        sides, names = with_pairs(sides, find_sides(pairs, (sources[0].kind, targets[0].kind), series))
        refuse_tested(split.test, sides)
    channels = find_channels(sides[0] if test else sources, source, channel)
    sets = ScanSets(sides, (), names, {s.name: channels[s.name] for s in sides[0] if channels})
    if test:
        channels = find_channels([pair.sides[0] for pair in split.test], test[0], test_channel or channel)
    scorer = TestScorer(split, test_masks, first.plane or "axial", channels)
    baselines = scorer.baselines(force=force)
    claim_folder(out, "comparison")

    with held(out, inside=True):
        runs: dict[str, list[_Run]] = {label: [] for label in chosen}
        failed: dict[str, str] = {}
        for number, (seed, label) in enumerate(product(range(seeds), chosen), 1):
            if label in failed:
                continue
            logger.info("run %d of %d: %s, seed %d", number, seeds * len(chosen), label, seed)
            training = TrainingRun(
                RunFolder(out / "runs" / label / f"seed-{seed}"),
                chosen[label] | {"seed": seed},
                device,
                on_progress,
                held_out=split.validation,
                sam_masks=out / ".sam-masks",
            )
            try:
                with enough_memory(label):
                    runs[label].append(_finished(training, sets, scorer, label, seed))
            except (TrainingError, ModelError, OutOfMemory) as error:
                logger.warning("%s is left out: %s", label, error)
                failed[label] = str(error)
                del runs[label]
        if not runs:
            raise TrainingError(next(iter(failed.values())))

        results = [
            result for own in runs.values() for run in own for result in run.scored.results
        ] + baselines
        comparison = Comparison(summary(results), results, _notes(runs, failed), failed)
        _write_tables(out, comparison, split)
        facts = {label: "; ".join(run.length for run in own) for label, own in runs.items()}
        stills = {label: own[0].scored.stills for label, own in runs.items()}
        curves = {label: own[0].curves for label, own in runs.items()}
        write_methods_page(out / "report.html", comparison.summary, stills, comparison.notes, facts, curves)
        logger.info("the tables and the page are in %s", out)
    return comparison


@dataclass(frozen=True)
class _Run:
    scored: Scored
    length: str
    passed: bool
    curves: list[dict[str, float]]


def _finished(training: TrainingRun, sets: ScanSets, scorer: TestScorer, label: str, seed: int) -> _Run:
    model, progress = training.finish(lambda: sets), training.folder.progress()
    return _Run(
        scorer.scored(model, label, seed, training.folder.path / "test-scores.json"),
        f"{progress.step:,} steps in {progress.seconds / 60:.1f} min",
        all(check.passed for reverse in (False, True) for check in model.verdict(reverse=reverse)),
        progress.curves,
    )


def _notes(runs: Mapping[str, Sequence[_Run]], failed: Mapping[str, str]) -> list[str]:
    notes = [f"{label} is left out, as a run of it failed." for label in failed]
    if rejected := [label for label, own in runs.items() if not all(run.passed for run in own)]:
        notes.append(f"Failed their own checks, and are likely far from converged: {', '.join(rejected)}.")
    return notes


def _write_tables(out: Path, comparison: Comparison, split: Split) -> None:
    rows = comparison.summary
    caption = " ".join([legend(rows), *comparison.notes])
    write_csv(out / "table.csv", [asdict(row) for row in rows])
    write_csv(out / "subjects.csv", [asdict(result) for result in comparison.results])
    write_csv(out / "split.csv", _roles(split))
    for name, protocol in TABLES.items():
        tables = method_tables(rows, protocol).values()
        for suffix, as_text in (("md", as_markdown), ("tex", as_latex)):
            with atomically(out / f"{name}.{suffix}") as partial:
                partial.write_text(as_text(tables, caption), encoding="utf-8", newline="")


def _roles(split: Split) -> list[dict[str, str]]:
    rows = []
    for side, name in enumerate(("source", "target")):
        roles = [
            (scan, person, "validation" if scan in split.validation[side] else "training")
            for scan, person in people(split.sets[side]).items()
        ] + [(pair.sides[side].name, pair.person, "test") for pair in split.test]
        rows += [{"side": name, "scan": scan, "person": person, "role": role} for scan, person, role in roles]
    return rows
