"""Train briefly on phantoms of other anatomy, contrasts and file kinds, and score on unseen ones.

python benchmarks/phantoms.py [CASE ...] [--steps 1500]
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import unest
from unest.evaluation.scores import score
from unest.phantoms.person import phantom
from unest.prepare.body import body_mask

Maker = Callable[[int], unest.Scan]
PEOPLE, UNSEEN = 6, (100, 101)


@dataclass(frozen=True)
class Case:
    source: Maker
    truth: Maker
    region: str = "head"


def mr(contrast: str = "t1", region: str = "head") -> Maker:
    return lambda seed: phantom(seed, region, contrast=contrast).mr


def ct(region: str = "head") -> Maker:
    return lambda seed: phantom(seed, region).ct


def in_8_bits(make: Maker, low: float, high: float | None) -> Maker:
    def made(seed: int) -> unest.Scan:
        scan = make(seed)
        top = high or np.percentile(scan.voxels, 99.9)
        return replace(
            scan, voxels=np.interp(scan.voxels, (low, top), (0, 255)).round(), unit="8-bit", affine=np.eye(4)
        )

    return made


CASES = {
    "head-t1": Case(mr(), ct()),
    "head-t2": Case(mr("t2"), ct()),
    "head-fat-suppressed": Case(mr("fat-suppressed"), ct()),
    "chest-t1": Case(mr(region="chest"), ct("chest"), "chest"),
    "t1-to-t2": Case(mr(), mr("t2")),
    "cone-beam": Case(lambda seed: phantom(seed).cbct, ct()),
    "8-bit": Case(in_8_bits(mr(), 0, None), in_8_bits(ct(), -1000, 1500)),
}


def write(scan: unest.Scan, folder: Path, name: int) -> None:
    if scan.unit != "8-bit":
        scan.write(folder / f"{name}.nii")
        return
    for index in range(scan.voxels.shape[2]):
        replace(scan, voxels=scan.voxels[..., index]).write(folder / f"{name}-{index:02}.png")


def measure(case: Case, steps: int, folder: Path) -> dict[str, float]:
    for seed in range(PEOPLE):
        write(case.source(seed), folder / "source", seed)
        write(case.truth(seed + 50), folder / "target", seed)
    model = unest.train(
        folder / "source",
        folder / "target",
        source_modality=case.source(0).modality,
        target_modality=case.truth(0).modality,
        out=folder / "run",
        steps=steps,
    )
    rows = []
    for seed in UNSEEN:
        source, truth, someone = case.source(seed), case.truth(seed), phantom(seed, case.region)
        made, mask = model.translation(source, force=True), someone.mask
        scores, outline = score(made.output, truth, mask), body_mask(made.output)
        unchanged = source.voxels if source.unit == truth.unit else np.where(mask, 0, -1000)
        row = {
            "MAE": scores["mae"],
            "input or water": score(replace(truth, voxels=unchanged), truth, mask)["mae"],
            "outline Dice": 2 * (outline & mask).sum() / (outline.sum() + mask.sum()),
            "checks passed": all(check.passed for check in made.checks),
        }
        if truth.unit == "HU":
            air, real_air = (mask & (scan.voxels < -400) for scan in (made.output, truth))
            row |= {
                "bone Dice": scores["bone_dice"],
                "air Dice": 2 * (air & real_air).sum() / (air.sum() + real_air.sum()),
            }
        rows.append(row)
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--steps", type=int, default=1500)
    arguments = parser.parse_args()
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(CASES[name], arguments.steps, Path(scratch))
        print(f"{name}:", ", ".join(f"{key} {value:.2f}" for key, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
