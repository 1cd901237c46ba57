import csv
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock
from safetensors.torch import load_file

import unest
from tests.made import QUICK, person, reoriented, write_set
from unest.training.checkpoint import read_progress


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def quick(source, target, out, modalities=("mr", "ct"), **options):
    options = {"steps": 4, "config": QUICK, **options}
    return unest.train(
        source, target, source_modality=modalities[0], target_modality=modalities[1], out=out, **options
    )


def test_a_run_folder_holds_the_model_settings_curves_and_report(cli, training, tmp_path):
    outcome = cli(*training, "--out", tmp_path / "run", "--steps", 6, "--seed", 3, "--tensorboard")
    assert (outcome.code, outcome.out) == (0, "")
    assert "prepared 4 MR and 4 CT scans" in outcome.err
    config = tomllib.loads((tmp_path / "run/config.toml").read_text())
    assert (config["seed"], config["steps"], config["generator"]["scope"]) == (3, 6, "dual")
    (row,) = csv.DictReader((tmp_path / "run/curves.csv").read_text(encoding="utf-8-sig").splitlines())
    assert row["step"] == "6"
    assert float(row["score MR → CT"]) > 0
    assert "MR → CT" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert any((tmp_path / "run/tensorboard").iterdir())
    assert not (tmp_path / "run/.prepared-slices").exists()

    # The resolved settings repeat the run.
    assert cli(*training, "--config", tmp_path / "run/config.toml", "--out", tmp_path / "again").code == 0
    assert unest.load(tmp_path / "again").sha256 == unest.load(tmp_path / "run").sha256


def test_an_untrained_model_says_why_it_failed_and_is_refused(cli, training, cohort, tmp_path):
    assert "MR → CT failed its checks" in cli(*training, "--out", tmp_path / "run", "--steps", 2).err
    translate = ["translate", tmp_path / "run", cohort / "mr/scan-0.nii.gz", "--out", tmp_path / "out.nii"]
    refused = cli(*translate)
    assert refused.code == 1
    assert "0.0% of the body is bone" in refused.err
    assert "--force" in refused.err
    assert not (tmp_path / "out.nii").exists()
    assert cli(*translate, "--force").code == 0


def test_unrelated_names_sizes_spacings_and_orientations_train(tmp_path):
    mr = [
        person(0, spacing=(2, 2, 9)).mr,
        reoriented(person(1).mr, (2, 0, 1), (-1, 1, -1)),
        person(2, spacing=5).mr,
    ]
    for scan, name in zip(mr, ["Müller 7.nii", "b/x.mha", "2020.nrrd"], strict=True):
        scan.write(tmp_path / "mr" / name)
    write_set(tmp_path / "ct", [person(seed, spacing=(seed, 4, 8)).ct for seed in range(3, 8)])
    output = quick(tmp_path / "mr", tmp_path / "ct", tmp_path / "run").translate(mr[1], force=True)
    assert output.voxels.shape == mr[1].voxels.shape


@pytest.mark.parametrize(
    "modalities", [("ct", "mr"), ("pet", "ct"), ("mr", "pet"), ("mr", "mr"), ("ct", "ct"), ("pet", "pet")]
)
def test_any_pair_of_modalities_trains_both_ways(tmp_path, modalities):
    scans = [getattr(person(seed), modality) for seed, modality in enumerate(modalities)]
    sets = [write_set(tmp_path / str(side), [scan]) for side, scan in enumerate(scans)]
    model = quick(*sets, tmp_path / "run", modalities, steps=10)
    for side in (0, 1):
        output = model.translate(scans[side], reverse=bool(side), force=True)
        assert (output.modality, output.unit) == (scans[1 - side].modality, scans[1 - side].unit)


def test_dicom_needs_no_modality_and_leaves_no_name_in_the_model(tmp_path):
    import pydicom

    for side, scan in (("mr", person(0).mr), ("ct", person(1).ct)):
        for path in scan.write_dicom(tmp_path / "Secret folder" / side).iterdir():
            header = pydicom.dcmread(path)
            header.PatientName, header.PatientID = "Secret^Name", "SecretID"
            header.save_as(path)
    model = quick(
        tmp_path / "Secret folder/mr", tmp_path / "Secret folder/ct", tmp_path / "run", (None, None)
    )
    assert model.plan.direction(0) == "MR → CT"
    stored = model.path.read_bytes()
    assert b"Secret" not in stored
    assert tmp_path.name.encode() not in stored


def test_the_same_command_says_finished_and_a_larger_budget_extends(cli, training, tmp_path):
    run = tmp_path / "run"
    cli(*training, "--out", run, "--steps", 4)
    before = contents(run)
    again = cli(*training, "--out", run, "--steps", 4)
    assert (again.code, contents(run)) == (0, before)
    assert "is finished" in again.err
    (run / "model.safetensors").unlink()
    assert cli(*training, "--out", run, "--steps", 4).code == 0
    assert contents(run)["model.safetensors"] == before["model.safetensors"]
    assert "going on from step 4" in cli(*training, "--out", run, "--steps", 7).err
    assert read_progress(run / "checkpoint.safetensors").step == 7


def test_a_brief_trial_does_not_fix_the_teacher_of_a_long_run(cohort, tmp_path):
    teachers = []
    for steps in (4, 20):
        quick(cohort / "mr", cohort / "ct", tmp_path, steps=steps)
        teachers.append(
            load_file(tmp_path / "checkpoint.safetensors")["method.teachers.0.classifier.weight"].clone()
        )
    assert not teachers[0].equal(teachers[1])


def test_minutes_are_summed_over_resumes(cohort, tmp_path):
    for minutes in (0.005, 0.02):
        quick(cohort / "mr", cohort / "ct", tmp_path, steps=None, minutes=minutes)
    progress = read_progress(tmp_path / "checkpoint.safetensors")
    assert progress.curves[0]["seconds"] >= 0.3
    assert progress.seconds >= 1.2
    assert progress.step > progress.curves[0]["step"] or progress.curves[0]["seconds"] >= 1.2


def test_other_data_or_settings_and_a_second_training_are_refused(cli, training, cohort, tmp_path):
    run = tmp_path / "run"
    cli(*training, "--out", run, "--steps", 4)
    before = contents(run)
    shutil.copytree(cohort / "mr", tmp_path / "moved")
    moved = [training[0], tmp_path / "moved", *training[2:], "--out", run, "--steps", 4]
    assert "is finished" in cli(*moved).err
    person(9).mr.write(tmp_path / "moved/scan-0.nii.gz", overwrite=True)
    refusals = {"other scans": cli(*moved), "seed = 0, not 1": cli(*training, "--out", run, "--seed", 1)}
    with FileLock(run / ".lock"):
        refusals["another training"] = cli(*training, "--out", run, "--steps", 9)
    for cause, outcome in refusals.items():
        assert outcome.code == 1
        assert cause in outcome.err
    assert contents(run) == before


def test_a_folder_of_other_files_is_not_used(cli, training, tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    assert "is not a run" in cli(*training, "--out", tmp_path).err
    assert contents(tmp_path) == {"config.toml": b"mine"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--from", "xray"], "not a modality"),
        (["--to", "mr"], "looks like a CT"),
        (["--minutes", "0"], "minutes"),
        (["--minutes", "1", "--steps", "5"], "not both"),
        (["--method", "unesst"], "did you mean 'unest'"),
        (["--device", "cuda:9"], "no device"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_a_wrong_option_gets_one_sentence_and_leaves_nothing(cli, training, tmp_path, options, cause):
    outcome = cli(*training, "--out", tmp_path / "run", *options)
    assert outcome.code == 1
    assert cause in outcome.err
    assert outcome.err.count("\n") == 1
    assert not (tmp_path / "run").exists()


def test_files_that_name_no_modality_need_one(cli, cohort, tmp_path):
    assert "give --from" in cli("train", cohort / "mr", cohort / "ct", "--out", tmp_path).err


def test_aligned_pairs_make_the_score_a_true_error(cohort, tmp_path):
    someone = person(30)
    pairs = [write_set(tmp_path / name, [getattr(someone, name)]) for name in ("mr", "ct")]
    model = quick(cohort / "mr", cohort / "ct", tmp_path / "run", validation_pairs=pairs)
    error = np.abs(model.translate(someone.mr, force=True).voxels - someone.ct.voxels)[someone.mask].mean()
    score = read_progress(tmp_path / "run/checkpoint.safetensors").best[0].validation.score
    assert score == pytest.approx(error, rel=0.1)

    moved = replace(someone.ct, affine=someone.ct.affine + np.eye(4, k=3) * 80)
    with pytest.raises(unest.InputError, match="not aligned"):
        quick(
            cohort / "mr",
            cohort / "ct",
            tmp_path / "other",
            validation_pairs=(pairs[0], write_set(tmp_path / "moved", [moved])),
        )


@pytest.mark.parametrize(
    ("bounds", "is_taught"),
    [
        ({}, True),
        ({"fewest_warm_steps": 6}, False),
        ({"warm_start": 0.99}, False),
        ({"warm_start": 0.99, "most_warm_steps": 3}, True),
        ({"warm_start": 1, "most_warm_steps": 3}, False),
    ],
)
def test_the_warm_start_keeps_within_its_bounds(cohort, tmp_path, bounds, is_taught):
    options = {"source_modality": "mr", "target_modality": "ct", "out": tmp_path, "steps": 6}
    unest.train(cohort / "mr", cohort / "ct", **options, config=QUICK | bounds)
    assert ("registered" in (tmp_path / "curves.csv").read_text(encoding="utf-8")) == is_taught
