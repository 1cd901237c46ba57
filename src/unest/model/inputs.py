"""Find and read the scans that a model is to translate."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from unest.checks.inputs import other_way
from unest.errors import InputError
from unest.model.channels import names_a_series
from unest.prepare.plan import Plan
from unest.scans.failures import WrongModality
from unest.scans.finding import Found, find_scans
from unest.scans.reading import read, read_only_one
from unest.scans.scan import Scan


def find_inputs(
    spec: str | PathLike, plan: Plan, series: str | int | None, *, reverse: bool, force: bool
) -> list[Found]:
    """Among DICOM series, the model's own modality chooses."""
    start, end = plan.domains[reverse], plan.domains[not reverse]
    try:
        return find_scans(spec, start.kind, series=series)
    except WrongModality as error:
        if force:
            return find_scans(spec, series=series)
        if error.found == end.modality:
            raise InputError(
                f"{spec} is {end.label}, and this direction takes {start.label}; {other_way(reverse)}"
            ) from error
        raise


def read_input(scan: Any, plan: Plan, series: str | int | None = None, *, reverse: bool, force: bool) -> Scan:
    """Read one scan from anything that `unest.read` takes."""
    if isinstance(scan, str | PathLike):
        return read_only_one(find_inputs(scan, plan, series, reverse=reverse, force=force), scan)
    return scan if isinstance(scan, Scan) else read(scan)


def read_channels(scan: Any, channels: Sequence[Any], plan: Plan, *, force: bool) -> list[Scan]:
    """Read each of `channels`. Beside a path, one may also name a DICOM series or part of it."""
    return [
        read_input(scan, plan, channel, reverse=False, force=force)
        if isinstance(scan, str | PathLike) and names_a_series(channel)
        else read_input(channel, plan, reverse=False, force=force)
        for channel in channels
    ]
