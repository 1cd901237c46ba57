"""Translate between MR, CT and PET with models learnt from unpaired scans."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unest.errors import InputError, ModelError, OutputError, TrainingError, UnestError
from unest.version import __version__

if TYPE_CHECKING:
    from unest.jobs.attention import attention
    from unest.jobs.compare import compare
    from unest.jobs.demo import demo
    from unest.jobs.evaluate import evaluate
    from unest.jobs.export import export
    from unest.jobs.inspect import inspect
    from unest.jobs.train import train
    from unest.jobs.translate import translate
    from unest.model.file import load
    from unest.model.model import Model
    from unest.scans.reading import read
    from unest.scans.scan import Scan

# Loaded on first use, so that `import unest` and `unest --help` do not wait for PyTorch.
_HOMES = {
    "Model": "unest.model.model",
    "Scan": "unest.scans.scan",
    "attention": "unest.jobs.attention",
    "compare": "unest.jobs.compare",
    "demo": "unest.jobs.demo",
    "evaluate": "unest.jobs.evaluate",
    "export": "unest.jobs.export",
    "inspect": "unest.jobs.inspect",
    "load": "unest.model.file",
    "read": "unest.scans.reading",
    "train": "unest.jobs.train",
    "translate": "unest.jobs.translate",
}

__all__ = [
    "InputError",
    "Model",
    "ModelError",
    "OutputError",
    "Scan",
    "TrainingError",
    "UnestError",
    "__version__",
    "attention",
    "compare",
    "demo",
    "evaluate",
    "export",
    "inspect",
    "load",
    "read",
    "train",
    "translate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unest' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
