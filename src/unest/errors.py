"""What unest raises for problems that the user can mend. Each message names the cause and the remedy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UnestError(Exception):
    """The base of every error that is not a bug in unest."""


class InputError(UnestError):
    """A scan, a set of scans or a setting cannot be used."""


class OutputError(UnestError):
    """A result cannot be written where it was asked for."""


class ModelError(UnestError):
    """A model file cannot be opened, or the model cannot be trusted."""


class TrainingError(UnestError):
    """A run cannot start or go on."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run, after it was saved."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import into the command that mends it, for the Python that unest is installed in."""
    try:
        yield
    except ImportError as error:
        raise UnestError(
            f"{feature} needs the extra '{extra}'; run: {sys.executable} -m pip install \"unest[{extra}]\""
        ) from error
