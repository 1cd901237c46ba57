"""Spoilt scans are refused by a message that says what and where, and clean ones are not."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import unest
from tests.made import HEAD_MODEL, person, prepared
from unest import InputError
from unest.checks.regions import Coarse, band_check
from unest.prepare.content import unwrapped
from unest.training.validation.examination import examined


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The stored model, with the limits that a run gives it today."""
    model, folder = unest.load(HEAD_MODEL, device="cpu"), tmp_path_factory.mktemp("limits")
    cohort = prepared(folder, [person(seed).mr for seed in range(6)], [person(seed).ct for seed in (6, 7, 8)])
    usual = examined(0, model.generators, cohort.scans(folder), cohort.plan, 1).usual | {"pixel_mm": 3}
    forward, reverse = model.description.directions
    directions = (forward.model_copy(update={"usual": usual}), reverse)
    model.description = model.description.model_copy(update={"directions": directions})
    return model


def spoilt(change):
    someone = person(40)
    return replace(someone.mr, voxels=change(someone.mr.voxels.copy(), someone.mask).astype(np.float32))


def blanked(where):
    def change(mr, body):
        mr[where] = 0
        return mr

    return change


def noise(mr):
    return np.random.default_rng(0).uniform(0, np.percentile(mr, 99), mr.shape)


@pytest.mark.parametrize("seed", [40, 41, 42])
def test_a_clean_scan_passes_every_check(model, seed):
    checks = model.translation(person(seed).mr).checks
    assert {"Air and bone", "Noise", "Background", "Input explained", "Steady"} < {c.name for c in checks}
    assert {check.state for check in checks} == {"passed"}


@pytest.mark.parametrize(
    ("change", "name", "words"),
    [
        (blanked(np.s_[..., 10:12]), "Outline unbroken", "slices 11 to 12"),
        (blanked(np.s_[:, 30:40]), "No blank band", "saturation band"),
        (blanked(np.s_[18:46, 22:50, 10:14]), "Air and bone", "slices 11 to 14"),
        (blanked(np.s_[18:46, 22:50, 10:14]), "Signal voids", "look for an implant"),
        (lambda mr, body: mr.clip(max=np.median(mr[body])), "Brightness", "another contrast"),
        (lambda mr, body: 0.3 * mr + body * np.median(mr[body]), "Contrast", "all about as bright"),
        (lambda mr, body: np.where(body, mr, noise(mr)), "Noise", "noise became tissue"),
        (lambda mr, body: noise(mr), "Input explained", "does not resemble"),
        (lambda mr, body: mr + 0.5 * np.percentile(mr, 99), "Background", "no offset"),
    ],
    ids=[
        "blank slices",
        "a band",
        "implant in the output",
        "implant in the input",
        "flat contrast",
        "tissues alike",
        "noisy background",
        "only noise",
        "offset",
    ],
)
def test_a_spoilt_scan_is_refused(model, change, name, words):
    with pytest.raises(InputError, match="was refused"):
        model.translate(spoilt(change))
    failed = {c.name: c.detail for c in model.translation(spoilt(change), force=True).checks if c.failed}
    assert words in failed[name]


@pytest.mark.parametrize("gap", [0, 1, 3, 8])
@pytest.mark.parametrize("radius", [3, 5, 8, 14, 28])
def test_the_gap_between_two_legs_is_no_band(model, radius, gap):
    rows, columns = np.ogrid[-30:30, -70:70]
    legs = np.hypot(rows, np.abs(columns + 0.5) - radius - gap / 2) < radius
    made = Coarse(np.where(legs, -0.2, -1)[None].repeat(6, 0), model.plan.source, 3)
    assert band_check(made, str)[0].passed


def test_bright_voxels_that_overflowed_translate_as_they_were(model):
    clean = person(40).mr
    counts = (clean.voxels * (32767 / np.percentile(clean.voxels[person(40).mask], 90))).astype(np.uint16)
    wanted, made = (model.translate(replace(clean, voxels=own)) for own in (counts, counts.view(np.int16)))
    assert (counts.view(np.int16) < 0).mean() > 0.02
    assert np.abs(made.voxels - wanted.voxels).mean() < 0.1


def test_a_phase_image_is_not_taken_for_an_overflow(model):
    phase = spoilt(lambda mr, body: body * np.random.default_rng(0).uniform(-4096, 4096, mr.shape))
    with pytest.raises(InputError, match="was refused"):
        model.translate(phase)
    assert unwrapped(phase) is phase


def test_signal_that_becomes_air_is_found_whatever_the_mask_says(model):
    def erase(_, inputs, made):
        return made._replace(image=made.image.where(torch.arange(made.image.shape[-1]) > 30, -1))

    with model.generators[0].register_forward_hook(erase), pytest.raises(InputError, match="became air"):
        model.translate(person(40).mr)


def test_the_region_at_fault_is_marked_and_reported(model, tmp_path):
    scan = spoilt(blanked(np.s_[18:46, 22:50, 10:14]))
    suspect = model.translation(scan, force=True).suspect.voxels
    assert suspect[24:40, 28:44, 10:14].all()
    assert not suspect[..., 15:].any()
    page = tmp_path / "page.html"
    unest.translate(model, scan.write(tmp_path / "mr.nii"), out=tmp_path / "ct.nii", report=page, force=True)
    assert "Where a check failed" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        (lambda mr: replace(mr, voxels=mr.voxels[..., 10:13]), "only 3 slices"),
        (lambda mr: replace(mr, affine=np.diag([1e-3, 1e-3, 1e-3, 1]) @ mr.affine), "spacing really 0.003"),
        (lambda mr: person(40, spacing=(8, 3, 3)).mr, "give axial slices"),
    ],
    ids=["three slices", "metres", "another plane"],
)
def test_a_volume_that_cannot_be_judged_is_refused(model, scan, cause):
    with pytest.raises(InputError, match=cause):
        model.translate(scan(person(40).mr))


def test_a_single_slice_is_written_and_never_shown_as_passed(cli, tmp_path):
    scan = replace(person(40).mr, voxels=person(40).mr.voxels[..., 12]).write(tmp_path / "mr.nii")
    outcome = cli(
        "translate", HEAD_MODEL, scan, "--out", tmp_path / "ct.nii", "--report", tmp_path / "p.html"
    )
    assert outcome.code == 0
    assert "not checked" in outcome.err
    last = json.loads((tmp_path / "ct.nii.unest.json").read_text())["checks"][-1]
    assert (last["passed"], last["state"]) == (False, "not checked")
    page = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert "Not checked" in page
    assert "Every check passed" not in page


def test_a_ct_of_another_anatomy_is_refused_on_the_way_back(tmp_path):
    model = unest.load(HEAD_MODEL, device="cpu")
    cohort = prepared(tmp_path, [person(0).mr], [person(seed).ct for seed in (6, 7)])
    usual = examined(1, model.generators, cohort.scans(tmp_path), cohort.plan, 1).usual
    forward, reverse = model.description.directions
    directions = (forward, reverse.model_copy(update={"usual": usual}))
    model.description = model.description.model_copy(update={"directions": directions})
    checks = model.translation(person(1, "chest").ct, reverse=True, force=True).checks
    assert "Air and bone" in [check.name for check in checks if check.failed]
