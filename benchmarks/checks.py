"""Spoil the real test scans, and count what the checks let through and what they refuse.

python benchmarks/checks.py DATA --task limbs runs/limbs/run
"""

import argparse
import logging
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from spoiling import KINDS
from tasks import TASKS, Subject

import unest
from unest.prepare.body import body_mask

MILD, STRENGTHS = 0.2, (0.2, 0.6, 1.0)
TOLERATED_HU = {"limbs": 15, "head-t1": 40}


@dataclass(frozen=True)
class Outcome:
    kind: str
    strength: float
    added_hu: float
    refusals: list[str]


def outcome(model: unest.Model, subject: Subject, scan: unest.Scan) -> tuple[float, list[str]]:
    made = model.translation(scan, force=True)
    error = float(np.abs(made.output.voxels - subject.target.voxels)[subject.mask].mean())
    return error, [check.name for check in made.checks if not check.passed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--task", choices=TOLERATED_HU, default="limbs")
    parser.add_argument("--kinds", choices=KINDS, default="unseen", help="which ways of spoiling")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    model, kinds = unest.load(arguments.model), KINDS[arguments.kinds]
    with tempfile.TemporaryDirectory() as scratch:
        subjects = TASKS[arguments.task](arguments.data, Path(scratch)).subjects
    outcomes, tolerated = [], TOLERATED_HU[arguments.task]
    for subject in subjects:
        scan, body = subject.source, body_mask(subject.source)
        clean, refusals = outcome(model, subject, scan)
        print(f"{subject.name}, clean: {clean:.1f} HU, refused by {refusals or 'nothing'}", flush=True)
        for kind, spoil in kinds.items():
            for strength in STRENGTHS:
                voxels = spoil(scan.voxels, body, scan.spacing, strength).astype(np.float32)
                error, refusals = outcome(model, subject, replace(scan, voxels=voxels))
                outcomes.append(Outcome(kind, strength, error - clean, refusals))

    print("| Spoiling | Strength | Added HU | Refused | Wrong, and handed over |\n|---|---|---|---|---|")
    for kind, strength in dict.fromkeys((one.kind, one.strength) for one in outcomes):
        own = [one for one in outcomes if (one.kind, one.strength) == (kind, strength)]
        print(
            f"| {kind} | {strength} | {np.mean([one.added_hu for one in own]):.0f} "
            f"| {sum(bool(one.refusals) for one in own)} "
            f"| {sum(one.added_hu > tolerated and not one.refusals for one in own)} |"
        )
    given, mild = (
        [one for one in outcomes if not one.refusals],
        [one for one in outcomes if one.strength == MILD],
    )
    harmless = [one for one in mild if one.added_hu <= tolerated]
    print(f"Of {len(outcomes)}, {sum(one.added_hu > tolerated for one in outcomes)} come out wrong.")
    print(f"Of {len(given)} handed over, {sum(one.added_hu > tolerated for one in given)} are wrong.")
    print(f"Of {len(harmless)} mild and harmless, {sum(bool(o.refusals) for o in harmless)} are refused.")
    print("Refusals by check:", dict(Counter(name for one in outcomes for name in one.refusals)))


if __name__ == "__main__":
    main()
