import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import tomli_w

import unest
from tests.made import QUICK, TINY, person
from unest.evaluation.scores import score
from unest.jobs.compare.variants import variants
from unest.training.methods import BUILT_IN, METHODS

SETTINGS = {
    "methods": {
        "unest": QUICK,
        "no_attention": {**QUICK, "generator": {**QUICK["generator"], "scope": "none"}},
        "cyclegan": TINY["cyclegan"],
    }
}
SMALL = {"spacing": (4, 4, 12)}


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Aligned people, as SynthRAD lays them out. One's name would be a formula in a spreadsheet."""
    folder = tmp_path_factory.mktemp("paired")
    for seed, name in enumerate(["=1+1", "<b>", "c", "d", "e"], 20):
        someone = person(seed, **SMALL)
        for kind, scan in (
            ("mr", someone.mr),
            ("ct", someone.ct),
            ("mask", unest.Scan(someone.mask, someone.ct.affine)),
        ):
            scan.write(folder / ("test" if seed < 22 else "more") / name / f"{kind}.nii")
    (folder / "c.toml").write_text(tomli_w.dumps(SETTINGS))
    return folder


@pytest.fixture
def command(cohort, data, tmp_path):
    sets = ("compare", cohort / "mr", cohort / "ct", "--from", "mr", "--to", "ct")
    test = (
        "--test",
        data / "test/*/mr.nii",
        data / "test/*/ct.nii",
        "--test-masks",
        data / "test/*/mask.nii",
    )
    return (*sets, *test, "--config", data / "c.toml", "--out", tmp_path / "out", "--steps", 2)


def test_tables_page_and_resuming(cli, command, tmp_path, monkeypatch):
    out = tmp_path / "out"
    assert "One seed" in cli(*command, "--methods", "unest").out
    first = (out / "runs/unest/seed-0/model.safetensors").stat().st_mtime_ns
    outcome = cli(*command, "--seeds", 2)
    assert outcome.code == 0
    assert (out / "runs/unest/seed-0/model.safetensors").stat().st_mtime_ns == first
    assert all(text in outcome.out for text in ("no_attention", "(water)", "CT → MR", "±", "Holm"))
    assert unest.load(out / "runs/no_attention/seed-1").description.generator.scope == "none"

    table = {
        row["method"]: row
        for row in rows_of(out / "table.csv")
        if (row["direction"], row["protocol"], row["score"]) == ("MR → CT", "mask", "mae")
    }
    tested = [person(seed, **SMALL) for seed in (20, 21)]
    by_seed = [
        np.mean([score(model.translate(p.mr, force=True), p.ct, p.mask)["mae"] for p in tested])
        for model in (unest.load(out / f"runs/cyclegan/seed-{seed}") for seed in (0, 1))
    ]
    assert float(table["cyclegan"]["mean"]) == pytest.approx(np.mean(by_seed), rel=1e-3)
    assert float(table["cyclegan"]["sd"]) == pytest.approx(np.std(by_seed, ddof=1), rel=0.02)
    water = np.mean([np.abs(p.ct.voxels[p.mask]).mean() for p in tested])
    assert float(table["(water)"]["mean"]) == pytest.approx(water, rel=1e-3)

    assert {row["person"] for row in rows_of(out / "subjects.csv")} == {"'=1+1", "_b_"}
    assert r"no\_attention &" in (out / "table.tex").read_text(encoding="utf-8")
    for name in ("table-whole-slices.md", "table-paper-protocol.md"):
        assert "| cyclegan |" in (out / name).read_text(encoding="utf-8")
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.count('alt="Error"') == 3 * 2 * 2
    curves = page.split("levelled off")[1].split("<h2>")[0]
    assert (curves.count("<img"), curves.count("cyclegan")) == (2, 2)

    monkeypatch.setattr(unest.Model, "translate", None)  # finished runs are not scored again
    again = json.loads(cli(*command, "--seeds", 2, "--json").out)
    assert again["summary"][0]["mean"] == again["standings"][0]["mean"] == float(table["unest"]["mean"])


def test_without_a_test_set_the_people_are_split(data, tmp_path):
    sets, options = (data / "more/*/mr.nii", data / "more/*/ct.nii"), {"config": QUICK, "steps": 1}
    done = unest.compare(
        *map(str, sets),
        source_modality="mr",
        target_modality="ct",
        out=tmp_path,
        methods=["unest"],
        **options,
    )
    roles = {(row["person"], row["role"]) for row in rows_of(tmp_path / "split.csv")}
    assert sorted(role for _, role in roles) == ["test", "training", "validation"]
    assert {(result.person, "test") for result in done.results} < roles
    assert "2 MR scans, 1 held out" in (tmp_path / "runs/unest/seed-0/report.html").read_text(
        encoding="utf-8"
    )


def test_pairs_and_a_channel_reach_every_run_and_a_tested_person_cannot_be_a_pair(cohort, tmp_path):
    for seed, folder in enumerate(["train/a", "train/b", "test/c"], 20):
        for contrast in ("t1", "t2"):
            person(seed, contrast=contrast).mr.write(tmp_path / folder / f"{contrast}.nii")
        person(seed).ct.write(tmp_path / folder / "ct.nii")

    def compared(pairs):
        return unest.compare(
            tmp_path / "train/*/t1.nii",
            cohort / "ct",
            source_modality="mr",
            target_modality="ct",
            pairs=(tmp_path / pairs / "t1.nii", tmp_path / pairs / "ct.nii"),
            channel=tmp_path / "train/*/t2.nii",
            test=(tmp_path / "test/*/t1.nii", tmp_path / "test/*/ct.nii"),
            test_channel=tmp_path / "test/*/t2.nii",
            methods=["cyclegan"],
            config=SETTINGS,
            steps=2,
            out=tmp_path / "out",
        )

    with pytest.raises(unest.InputError, match="both a test scan and a training scan"):
        compared("test/*")
    assert not compared("train/[a]").failed
    run = tmp_path / "out/runs/cyclegan/seed-0"
    assert unest.load(run).description.generator.channels_in == 2
    assert float(rows_of(run / "curves.csv")[-1]["paired"]) > 0


def test_a_method_that_fails_is_left_out_and_the_rest_are_kept(cli, command, tmp_path, monkeypatch):
    first, *_ = METHODS["cyclegan"].terms
    broken = replace(first, loss=lambda step: first.loss(step) * np.nan)
    monkeypatch.setitem(METHODS, "cyclegan", replace(METHODS["cyclegan"], terms=(broken,)))
    outcome = cli(*command, "--methods", "cyclegan,unest", "--steps", 21)
    assert outcome.code == 1
    assert "cyclegan is left out" in outcome.out
    assert {row["method"] for row in rows_of(tmp_path / "out/table.csv")} == {
        "unest",
        "(constant)",
        "(water)",
    }


def test_what_cannot_be_compared_is_refused_before_training(cli, command, cohort, data, tmp_path):
    ct = person(20, **SMALL).ct
    replace(ct, affine=ct.affine + np.eye(4, k=3) * 60).write(tmp_path / "moved.nii")
    one = data / "test/=1+1"
    refusals = {
        "did you mean 'cyclegan'": cli(*command, "--methods", "cyclgan"),
        "both a test scan and a training scan": cli(*command, "--test", cohort / "mr", cohort / "ct"),
        "cannot compare": cli(
            *command, "--test", one / "mr.nii", tmp_path / "moved.nii", "--test-masks", one / "mask.nii"
        ),
        "--test SOURCE TARGET": cli(
            *command[:2], data / "test/*/ct.nii", *command[3:7], "--out", tmp_path / "out"
        ),
    }
    for cause, outcome in refusals.items():
        assert outcome.code == 1
        assert cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_settings_of_a_method_lie_over_the_common_ones_and_options_over_both():
    from_file = {"minutes": 3, "batch": 2, "methods": {"cyclegan": {"batch": 4, "steps": 9}}}
    chosen = variants([], from_file, {"masks": "fast"})
    assert list(chosen) == list(BUILT_IN)
    assert chosen["cyclegan"] == {"method": "cyclegan", "batch": 4, "steps": 9, "masks": "fast"}
    assert variants(["cyclegan"], from_file, {"minutes": 1})["cyclegan"].keys() == {
        "method",
        "batch",
        "minutes",
    }
    with pytest.raises(unest.InputError, match="cannot label"):
        variants([], {"methods": {"../up": {}}}, {})


def test_a_second_comparison_is_refused_and_a_lack_of_memory_ends_only_its_run(cli, command, monkeypatch):
    second = []

    def exhaust(step):
        second.append(cli(*command, "--methods", "unest"))
        raise MemoryError

    first, *_ = METHODS["cyclegan"].terms
    monkeypatch.setitem(
        METHODS, "cyclegan", replace(METHODS["cyclegan"], terms=(replace(first, loss=exhaust),))
    )
    outcome = cli(*command, "--methods", "cyclegan,unest")
    assert (second[0].code, "another command is writing" in second[0].err) == (1, True)
    assert outcome.code == 1
    assert "cyclegan ran out of memory" in outcome.err
    assert "(water)" in outcome.out
