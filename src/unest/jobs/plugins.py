"""Run a user's file, which registers methods of its own."""

import runpy
from pathlib import Path

from unest.errors import InputError


def run_plugin(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"there is no file {path}; give --plugin a Python file")
    runpy.run_path(str(path), run_name=path.stem)
