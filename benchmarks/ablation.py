"""What each part of the recipe is worth: short MR to CT runs, each with one part changed.

By default so short a run would be all warm start, so that floor is taken away.

python benchmarks/ablation.py DATA/sarcoma [--steps 1200] [--only NAME ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

from accuracy import scores, subjects_of

import unest

WARM_STEPS_A_STEP = 1.35
"""Steps of the warm start alone are cheaper, so it gets more of them for the same processor time."""
VARIANTS = {
    "everything": {},
    "warm-start-only": {"warm_start": 1},
    "no-fitting": {"contrast_steps": 0},
    "no-teacher": {"weights": {"teacher": 0}},
    "no-outline": {"weights": {"outline": 0}},
    "with-adversarial": {"weights": {"adversarial": 0.01}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    arguments = parser.parse_args()
    sets = (arguments.data / "train/mr", arguments.data / "train/ct")
    subjects = subjects_of(arguments.data, "mr-ct")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as out:
            steps = round(arguments.steps * (WARM_STEPS_A_STEP if name == "warm-start-only" else 1))
            config, start = {"steps": steps, "fewest_warm_steps": 0, **VARIANTS[name]}, time.process_time()
            model = unest.train(*sets, source_modality="mr", target_modality="ct", out=out, config=config)
        seconds = time.process_time() - start
        ct, mr = (scores(model, subjects, reverse=reverse) for reverse in (False, True))
        print(
            f"| {name} | {seconds:.0f} | {ct['mae']:.1f} | {ct['bone_dice']:.2f} | {mr['mae']:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
