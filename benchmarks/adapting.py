"""Adapt a T1 limb model to dark fat, and train from nothing for as long.

python benchmarks/adapting.py DATA runs/limbs/run [--minutes 2]
"""

import argparse
import tempfile
from pathlib import Path

from accuracy import scores
from tasks import dark_fat

import unest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--minutes", type=float, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        task = dark_fat(arguments.data, Path(folder) / "scans")
        options = {"source_modality": "mr", "target_modality": "ct", "minutes": arguments.minutes}
        print("as it is", scores(unest.load(arguments.model), task.subjects), flush=True)
        for name, start in (("adapted", arguments.model), ("from nothing", None)):
            model = unest.train(*task.sets, **options, start_from=start, out=Path(folder) / name)
            print(name, scores(model, task.subjects), flush=True)


if __name__ == "__main__":
    main()
