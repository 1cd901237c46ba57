"""Learn both directions from two sets of unpaired scans."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from unest.errors import InputError
from unest.jobs.train.adapting import refuse_other_kinds, with_its_generator
from unest.jobs.train.config import chosen_values
from unest.jobs.train.folder import RunFolder
from unest.jobs.train.outputs import summary_writer
from unest.jobs.train.run import OnProgress, TrainingRun, check_settings
from unest.jobs.train.sets import Names, ScanSets, with_pairs
from unest.model.channels import find_channels
from unest.model.file import load
from unest.model.model import Model
from unest.scans.finding import Found, find_scans

Spec = str | Path


def train(
    source: Spec | None = None,
    target: Spec | None = None,
    *,
    out: Spec,
    pairs: tuple[Spec, Spec] | None = None,
    channel: Spec | Sequence[Spec] = (),
    start_from: Model | Spec | None = None,
    source_modality: str | None = None,
    target_modality: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    method: str | None = None,
    masks: Spec | None = None,
    sam_model: Spec | None = None,
    seed: int | None = None,
    config: Spec | Mapping[str, Any] | None = None,
    source_series: str | int | None = None,
    target_series: str | int | None = None,
    validation_pairs: tuple[Spec, Spec] | None = None,
    device: str = "auto",
    tensorboard: bool = False,
    on_progress: OnProgress = lambda stage, share: None,
) -> Model:
    """Train into the folder `out`, or go on with the run that it holds, and return the model.

    `source` and `target` are each a file, a folder or a glob. DICOM needs no modality. `config` is a TOML
    file or a mapping of the same settings. `validation_pairs` are two sets of aligned scans, matched by name.
    `masks` is "fast", "sam", or a folder or glob of one mask for each scan. `pairs` are two sets of the same
    people, matched by name, aligned or not. Each `channel` is a further image of every source scan.
    """
    if (source is None) != (target is None) or (source is None and not pairs):
        raise InputError("give a set of source scans and one of target scans, or --pairs, or both")
    start = start_from if isinstance(start_from, Model | None) else load(start_from, device="cpu")
    if start and start.path.resolve().parent == Path(out).resolve():
        raise InputError(f"{out} holds the model to start from; choose another --out")
    options = {"minutes": minutes, "steps": steps, "epochs": epochs, "method": method, "seed": seed}
    chosen = chosen_values(config, options | {"masks": masks, "sam_model": sam_model})
    chosen = with_its_generator(chosen, start) if start else chosen
    check_settings(chosen)
    if tensorboard:
        summary_writer()

    def find_sets() -> ScanSets:
        series, kinds = (source_series, target_series), (source_modality, target_modality)
        if start:
            own = [domain.kind for domain in start.plan.domains]
            kinds = (kinds[0] or own[0], kinds[1] or own[1])
        sides: list[list[Found]] = [[], []]
        if source is not None and target is not None:
            sides = find_sides((source, target), kinds, series)
            kinds = (sides[0][0].kind, sides[1][0].kind)
        names: list[Names] = []
        if pairs:
            sides, names = with_pairs(sides, find_sides(pairs, kinds, series))
        if channel and validation_pairs:
            raise InputError("--validation-pairs takes no channels; give those people as --pairs")
        sets = ScanSets(
            sides,
            find_sides(validation_pairs, (sides[0][0].kind, sides[1][0].kind), series)
            if validation_pairs
            else (),
            names,
            find_channels(sides[0], source or (pairs or "")[0], channel),
        )
        if start:
            refuse_other_kinds(sets, start)
        return sets

    run = TrainingRun(RunFolder(Path(out)), chosen, device, on_progress, tensorboard, start=start)
    return run.finish(find_sets)


def find_sides(
    specs: tuple[Spec, Spec],
    modalities: tuple[str | None, str | None],
    series: tuple[str | int | None, str | int | None],
) -> list[list[Found]]:
    """Return the source's and the target's scans, all of a known modality."""
    sets = []
    for spec, modality, wanted, option in zip(specs, modalities, series, ("--from", "--to"), strict=True):
        sets.append(find_scans(spec, modality, series=wanted))
        if not all(scan.modality for scan in sets[-1]):
            raise InputError(f"the files in {spec} do not say what they are; give {option} mr, ct or pet")
    return sets
