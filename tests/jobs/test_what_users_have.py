"""Pairs, further channels and an earlier model."""

import os
import signal
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import unest
from tests.made import HEAD_MODEL, QUICK, TINY, mae, person, write_set
from unest import InputError
from unest.errors import Interrupted
from unest.jobs.train.sets import ScanSets
from unest.networks.inference import translate_stack
from unest.networks.smoothing import smoothed_stack
from unest.scans.finding import find_scans

KINDS = {"source_modality": "mr", "target_modality": "ct"}
CONTRASTS = ("t1", "t2")


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """Two MR images and a CT of each. The CTs lie elsewhere, and the last one is somebody's chest."""
    folder = tmp_path_factory.mktemp("people")
    for seed in range(4):
        for contrast in CONTRASTS:
            person(seed, contrast=contrast).mr.write(folder / f"p{seed}/{contrast}.nii")
        ct = person(seed).ct if seed < 3 else person(9, "chest", spacing=(6, 6, 10)).ct
        replace(ct, affine=ct.affine + np.eye(4, k=3) * 90).write(folder / f"p{seed}/ct.nii")
    return folder


def stop_once_at(share):
    left = [share]

    def on_progress(stage, now):
        if stage.startswith("training") and left and now >= left[0]:
            left.clear()
            os.kill(os.getpid(), signal.SIGINT)

    return on_progress


def test_pairs_alone_train_and_a_strangers_scan_is_left_out(cli, people, cohort, tmp_path):
    pairs = ("--pairs", people / "*/t1.nii", people / "*/ct.nii", "--from", "mr", "--to", "ct")
    outcome = cli("train", *pairs, "--config", cohort / "quick.toml", "--steps", 12, "--out", tmp_path)
    assert outcome.code == 0
    assert outcome.err.count("is left out") == 1
    assert "the pair p3/t1 and p3/ct is left out" in outcome.err
    assert "paired" in (tmp_path / "curves.csv").read_text(encoding="utf-8")
    assert "3 train" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_another_method_learns_from_pairs_and_a_held_out_one_gives_the_true_error(people, tmp_path):
    pairs, config = (people / "p[01]/t1.nii", people / "p[01]/ct.nii"), TINY["cyclegan"] | {"held_out": 0.5}
    unest.train(pairs=pairs, **KINDS, method="cyclegan", config=config, steps=2, out=tmp_path)
    assert "paired" in (tmp_path / "curves.csv").read_text(encoding="utf-8")
    assert "on 1 pair that did not train" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def everything(people, cohort):
    """The arguments of a run with unpaired sets, a pair and a channel."""
    return {
        "source": people / "*/t1.nii",
        "target": cohort / "ct",
        "pairs": (people / "p0/t1.nii", people / "p0/ct.nii"),
        "channel": people / "*/t2.nii",
        "config": QUICK,
        "steps": 16,
        **KINDS,
    }


@pytest.fixture(scope="module")
def two_channels(everything, tmp_path_factory):
    return unest.train(**everything, out=tmp_path_factory.mktemp("channels"))


@pytest.mark.parametrize("adapts", [False, True])
def test_such_a_run_resumes_bit_for_bit(everything, two_channels, tmp_path, adapts):
    options = everything | ({"start_from": two_channels.path} if adapts else {})
    whole = unest.train(**options, out=tmp_path / "whole") if adapts else two_channels
    with pytest.raises(Interrupted):
        unest.train(**options, out=tmp_path / "run", on_progress=stop_once_at(0.6))
    assert unest.train(**options, out=tmp_path / "run").sha256 == whole.sha256


def test_a_channel_counts_and_a_missing_swapped_or_misplaced_one_is_refused(two_channels):
    first, second = (person(40, contrast=contrast).mr for contrast in CONTRASTS)

    def order(scan, channel):
        made = two_channels.translation(scan, channel=channel, force=True)
        return next(check.passed for check in made.checks if check.name == "Channels"), made.output.voxels

    (passed, made), (swapped, _), (_, other) = order(first, second), order(second, first), order(first, first)
    assert (passed, swapped) == (True, False)
    assert np.abs(made - other).max() > 1
    with pytest.raises(InputError, match="takes 1 further image"):
        two_channels.translate(first, force=True)
    with pytest.raises(InputError, match="does not lie on"):
        order(first, replace(second, affine=second.affine + np.eye(4, k=3) * 70))
    assert two_channels.translate(person(40).ct, reverse=True, force=True).modality == "mr"


def test_a_channel_may_be_a_dicom_series_and_shows_in_the_report(cli, two_channels, tmp_path):
    import pydicom

    for number, contrast in enumerate(CONTRASTS, 1):
        for path in person(40, contrast=contrast).mr.write_dicom(tmp_path / "dicom" / contrast).iterdir():
            header = pydicom.dcmread(path)
            header.SeriesDescription, header.SeriesNumber = ("water", "fat")[number - 1], number
            header.PatientID, header.PatientName, header.StudyInstanceUID = "P", "P", "1.2.3"
            header.save_as(path)
    given = (tmp_path / "dicom", "--series", "water", "--channel", "fat", "--force")
    outcome = cli(
        "translate", two_channels.path, *given, "--out", tmp_path / "ct.nii", "--report", tmp_path / "p.html"
    )
    assert outcome.code == 0, outcome.err
    assert "Channel 2" in (tmp_path / "p.html").read_text(encoding="utf-8")


def test_an_exported_graph_takes_channels_and_the_distance_between_slices(two_channels, tmp_path):
    session = onnxruntime.InferenceSession(
        unest.export(two_channels.path, out=tmp_path / "m.onnx", force=True)
    )
    stack = np.random.default_rng(0).uniform(-0.2, 0, (7, 2, 21, 30)).astype(np.float32)
    for mm, feed in ((4, {}), (2, {"slice_mm": np.float32([2])})):
        [made] = session.run(None, {"slices": stack} | feed)
        generator = two_channels.generators[0]
        ours = smoothed_stack(translate_stack(generator, stack, mm), stack, generator.smoothing_mm, mm)
        np.testing.assert_allclose(made, ours, atol=1e-4)


def test_an_adapted_model_keeps_its_plan_and_what_it_knew(cohort, tmp_path):
    options = {"start_from": HEAD_MODEL, "config": {"crop": 64, "contrast_steps": 60}, "steps": 20}
    before, after = (
        unest.load(HEAD_MODEL),
        unest.train(cohort / "mr", cohort / "ct", **options, out=tmp_path / "run"),
    )
    assert after.plan == before.plan
    errors = [
        mae(m.translate(person(40).mr, force=True), person(40).ct, person(40).mask) for m in (before, after)
    ]
    assert errors[1] != errors[0]
    assert errors[1] < 1.1 * errors[0]
    with pytest.raises(InputError, match="decides the setting width"):
        unest.train(
            cohort / "mr", cohort / "ct", **options | {"config": {"generator": {"width": 8}}}, out=tmp_path
        )


def test_a_person_is_held_out_with_all_their_scans(tmp_path):
    for number in range(10):
        for visit in (1, 2):
            person(0).mr.write(tmp_path / f"sub-{number}/ses-{visit}/mr.nii")
    scans = find_scans(tmp_path, "mr")
    held, none = ScanSets([scans, scans[:6]]).held_out(0.1, 0)
    assert (len(held), len({name.split("/")[0] for name in held}), none) == (2, 1, set())


def test_a_validation_pair_that_also_trains_is_refused(cohort, tmp_path):
    pairs = [write_set(tmp_path / name, [getattr(person(0), name)]) for name in ("mr", "ct")]
    (pairs[0] / "scan-0.nii.gz").write_bytes((cohort / "mr/scan-0.nii.gz").read_bytes())
    with pytest.raises(InputError, match="same scan or patient and trains"):
        unest.train(cohort / "mr", cohort / "ct", **KINDS, validation_pairs=pairs, out=tmp_path / "run")
