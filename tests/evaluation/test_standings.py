from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from skimage.metrics import structural_similarity

from unest.evaluation.protocol import paper_scores
from unest.evaluation.significance import holm
from unest.evaluation.splitting import people, split_by_person
from unest.evaluation.standings import Result, standings, standings_tables
from unest.scans.found import Found


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])


def test_people_are_the_samples_and_seeds_give_the_spread():
    rng = np.random.default_rng(0)
    values = {name: rng.normal(level, 1, (3, 5, 4)) for name, level in {"a": 30, "b": 33, "c": 30}.items()}
    rows = standings(
        [
            Result(name, seed, "MR → CT", "mask", "mae", "HU", f"person {who}", f"slice {number}", value)
            for name, own in values.items()
            for (seed, who, number), value in np.ndenumerate(own)
        ]
    )
    assert (rows[1].mean, rows[1].sd) == pytest.approx(
        (values["b"].mean(), values["b"].mean((1, 2)).std(ddof=1))
    )
    alone = stats.ttest_rel(values["a"].mean((0, 2)), values["b"].mean((0, 2))).pvalue
    assert rows[1].p == pytest.approx(2 * alone)
    assert [row[1].endswith("*") for row in standings_tables(rows, "mask")["MR → CT"].rows] == [
        False,
        True,
        False,
    ]


def test_the_papers_protocol_is_whole_slices_in_grey_levels():
    rng = np.random.default_rng(0)
    real = rng.uniform(-1000, 1550, (3, 20, 24)).astype(np.float32)
    real[0, 0, :2] = -1000, 1550
    made = (real + rng.normal(0, 200, real.shape)).clip(-1000, 1550).astype(np.float32)
    scores = paper_scores(made, real, "HU")
    ours, theirs = ((values + 1000) / 10 for values in (made, real))
    assert scores["mae"] == pytest.approx(np.abs(ours - theirs).mean(), rel=1e-4)
    by_slice = [structural_similarity(a, b, data_range=255) for a, b in zip(ours, theirs, strict=True)]
    assert scores["ssim"] == pytest.approx(np.mean(by_slice), abs=1e-4)


def found(names, suffix=".nii.gz"):
    return [Found(Path(name + suffix), (), name) for name in names]


@pytest.mark.parametrize(
    ("pattern", "suffix"),
    [
        ("PETCT_{who}/study-{n}/CTres", ".nii.gz"),
        ("sub-{who}_ses-{n}_T1w", ".nii.gz"),
        ("site{site}/case{who}/visit{n}/mr", ".nii.gz"),
        ("case{who}_visit{n}", ".nii.gz"),
        ("{who}_{n:03}", ".png"),
        ("patient{who}/slice{n}", ".png"),
    ],
)
def test_visits_and_slices_belong_to_one_person(pattern, suffix):
    names = [pattern.format(who=who, n=n, site=who % 2) for who in range(20) for n in range(3)]
    assert len(set(people(found(names, suffix)).values())) == 20


def test_the_split_is_8_1_1_and_nobody_tested_is_trained_on():
    sources = found([f"p{who}/visit{n}/mr" for who in range(30) for n in range(2)])
    targets = found([f"p{who}/visit{n}/ct" for who in range(30) for n in (0, 2)] + ["only/visit0/ct"])
    split = split_by_person(sources, targets)
    tested = {pair.person for pair in split.test}
    for scans, held in zip(split.sets, split.validation, strict=True):
        trained, validating = (
            {s.name.split("/")[0] for s in scans if (s.name in held) == part} for part in (0, 1)
        )
        assert (len(trained - {"only"}), len(validating), len(tested)) == (24, 3, 3)
        assert not (trained & validating or (trained | validating) & tested)
