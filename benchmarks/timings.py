"""Time each command and Python call on a small and a large scan: a chest phantom, which no run was tuned to.

python benchmarks/timings.py runs/mr2ct [--sizes small large]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import run

import unest
from unest.phantoms.person import phantom
from unest.scans.grid import resample

SHAPES = {"small": (128, 128, 40), "large": (512, 512, 300)}
FIELD_MM = (400, 400, 200)


def write_person(folder: Path, seed: int, shape: tuple[int, int, int]) -> None:
    """Whole numbers with noise in every voxel, which compress as badly as a scanner's."""
    chest, spacing = phantom(seed, "chest"), np.divide(FIELD_MM, shape)
    affine = np.diag([*spacing, 1])
    affine[:3, 3] = -(np.array(shape) - 1) / 2 * spacing
    noise = np.random.default_rng(seed).integers(9, size=shape[::-1], dtype=np.int8).T
    for name, scan in (("mr", chest.mr), ("ct", chest.ct)):
        voxels = resample(scan, shape, affine).round() + noise
        replace(scan, voxels=voxels, affine=affine).write(folder / f"{name}.nii.gz")


def commands(model: Path, folder: Path) -> dict[str, list]:
    mr, ct, sct = (folder / f"{name}.nii.gz" for name in ("mr", "ct", "sct"))
    translate = ["translate", model, mr, "--force", "--overwrite", "--out"]
    evaluate = ["evaluate", sct, ct, "--modality", "ct", "--force"]
    return {
        "inspect": ["inspect", mr],
        "translate": [*translate, sct],
        "translate --dicom --report": [
            *translate,
            folder / "dicom",
            "--dicom",
            "--report",
            folder / "a.html",
        ],
        "translate --uncertainty": [*translate, folder / "doubt.nii.gz", "--uncertainty"],
        "evaluate": evaluate,
        "evaluate --register --report": [*evaluate, "--register", "--report", folder / "b.html"],
        "attention": ["attention", model, mr, "--force", "--out", folder / "attention.png"],
        "train --steps 1": [
            "train",
            mr,
            ct,
            "--from",
            "mr",
            "--to",
            "ct",
            "--steps",
            1,
            "--out",
            folder / "run",
        ],
    }


def calls(model_path: Path, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    model = unest.load(model_path)
    mr, ct = (unest.read(folder / f"{name}.nii.gz", name) for name in ("mr", "ct"))
    made = model.translate(mr, force=True)
    yield "unest.load", lambda: unest.load(model_path)
    yield "unest.read", lambda: unest.read(folder / "mr.nii.gz")
    yield "Model.translate", lambda: model.translate(mr, force=True)
    yield "Scan.write", lambda: made.write(folder / "written.nii.gz")
    yield "Scan.write_dicom", lambda: made.write_dicom(folder / "written")
    yield "unest.evaluate", lambda: unest.evaluate(made, ct, force=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path, help="an MR to CT run")
    parser.add_argument("--sizes", nargs="+", choices=SHAPES, default=SHAPES)
    arguments = parser.parse_args()
    cells: dict[str, list[str]] = {}
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            write_person(folder := Path(scratch), 0, SHAPES[size])
            for name, words in commands(arguments.run, folder).items():
                cells.setdefault(name, []).append(str(run(*words)))
            for name, call in calls(arguments.run, folder):
                start = time.perf_counter()
                call()
                cells.setdefault(name, []).append(f"{time.perf_counter() - start:.2f} s")
    print("| |", " | ".join(" × ".join(map(str, SHAPES[size])) for size in arguments.sizes), "|")
    print("|---" * (1 + len(arguments.sizes)) + "|")
    for name, costs in cells.items():
        print(f"| `{name}` |", " | ".join(costs), "|")
    with tempfile.TemporaryDirectory() as scratch:
        print(f"export: {run('export', arguments.run, '--out', Path(scratch, 'model.onnx'), '--force')}")
    print(f"--help: {min(run('--help').seconds for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
