"""Short trainings with the default recipe, which have to learn something."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import unest
from tests.made import mae, person
from unest.networks.inference import translate_slices, translate_stack
from unest.networks.smoothing import smoothed_stack
from unest.prepare.slices import prepare


def test_the_demo_beats_water_and_writes_its_page(cli, tmp_path):
    outcome = cli("demo", "--out", tmp_path, "--steps", 300)
    model, water = ([float(word) for word in line.split()[-2:]] for line in outcome.out.splitlines()[1:])
    assert model[0] < 0.7 * water[0]
    assert model[1] > 0.7
    assert "Water everywhere" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_demo_leaves_a_folder_of_other_files_alone(cli, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert cli("demo", "--out", tmp_path).code == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_cyclegan_folder_of_8_bit_slices_trains_and_translates_as_it_is(cli, tmp_path):
    def write(folder, seed, modality):
        voxels = getattr(person(seed), modality).voxels
        grey = np.interp(voxels, (-1000, 1500) if modality == "ct" else (0, voxels.max()), (0, 255))
        for index, pixels in enumerate(np.pad(grey, ((0, 0), (0, 0), (0, 1))).transpose(2, 0, 1)):
            unest.Scan(pixels, np.eye(4), unit="8-bit").write(tmp_path / folder / f"{seed}_{index:02}.png")

    for seed in range(4):
        write("trainA", seed, "mr")
        write("trainB", seed + 4, "ct")
    write("testA", 9, "mr")
    write("testB", 9, "ct")
    (tmp_path / "small.toml").write_text("crop = 32")
    sets = (tmp_path / "trainA", tmp_path / "trainB", "--from", "mr", "--to", "ct")
    cli("train", *sets, "--out", tmp_path / "run", "--steps", 400, "--config", tmp_path / "small.toml")
    assert cli("translate", tmp_path / "run", tmp_path / "testA", "--out", tmp_path / "fakeB").code == 0
    assert unest.read(tmp_path / "fakeB/9_10.png").unit == "8-bit"
    made, unchanged = (
        unest.evaluate(tmp_path / name, tmp_path / "testB")["mae"] for name in ("fakeB", "testA")
    )
    assert made < 0.6 * unchanged


@pytest.fixture(scope="module")
def limbs(shared, tmp_path_factory):
    sets = (shared / "sarcoma/train/mr", shared / "sarcoma/train/ct")
    out = tmp_path_factory.mktemp("limbs")
    return unest.train(
        *sets,
        source_modality="mr",
        target_modality="ct",
        out=out,
        steps=800,
        config={"crop": 48, "fewest_warm_steps": 600},
    )


@pytest.fixture(scope="module")
def subjects(shared):
    def read(folder):
        mr, ct = (unest.read(folder / f"{name}.nii.gz", name) for name in ("mr", "ct"))
        return mr, ct, unest.read(folder / "mask.nii.gz").voxels > 0

    return [read(folder) for folder in sorted((shared / "sarcoma/test").iterdir())]


@pytest.fixture(scope="module")
def subject(subjects):
    return subjects[-1]


def test_no_real_test_subject_is_refused_and_the_error_is_low(cli, limbs, shared, tmp_path):
    test = shared / "sarcoma/test/*"
    assert cli("translate", limbs.path, test / "mr.nii.gz", "--out", tmp_path / "ct").code == 0
    assert cli("translate", limbs.path, test / "ct.nii.gz", "--out", tmp_path / "mr", "--reverse").code == 0
    scoring = ("--modality", "ct", "--mask", test / "mask.nii.gz", "--json")
    scores = json.loads(cli("evaluate", tmp_path / "ct", test / "ct.nii.gz", *scoring).out)
    assert scores["count"] == 6
    assert scores["mae"] < 35
    assert scores["bone_dice"] > 0.66


def test_a_scanners_own_series_becomes_a_ct_series(cli, limbs, shared, tmp_path):
    assert cli("translate", limbs.path, shared / "dicom/study", "--out", tmp_path / "ct", "--dicom").code == 0
    hu = unest.read(tmp_path / "ct").voxels
    assert 20 < np.median(hu[hu > -30]) < 60
    assert 0.01 < np.mean(hu[hu > -500] > 200) < 0.06


def test_a_head_a_pet_and_another_contrast_are_refused_by_a_limb_model(limbs, shared, subject):
    mr = subject[0]
    dark_fat = replace(mr, voxels=np.interp(mr.voxels, [0, 300, 500, 1000], [0, 450, 480, 200]))
    for scan in (
        shared / "other-anatomy/head-mr.nii.gz",
        shared / "sarcoma/test/STS_050/pet.nii.gz",
        dark_fat,
    ):
        with pytest.raises(unest.InputError, match="another contrast, anatomy or modality"):
            limbs.translate(scan)


def test_scans_under_a_bias_field_are_accepted_and_stay_accurate(limbs, subjects):
    costs = []
    for mr, ct, mask in subjects:
        shaded = replace(mr, voxels=mr.voxels * np.linspace(0.7, 1.3, mr.voxels.shape[0])[:, None, None])
        costs.append(mae(limbs.translate(shaded), ct, mask) - mae(limbs.translate(mr), ct, mask))
    assert np.mean(costs) < 3


def test_slices_follow_each_other_as_smoothly_as_real_ct(limbs, subject):
    mr, ct, mask = subject
    own, real = (
        np.abs(np.diff(scan.voxels))[mask[..., 1:] & mask[..., :-1]].mean()
        for scan in (limbs.translate(mr), ct)
    )
    assert own < 1.2 * real


@pytest.mark.parametrize("level", [-0.6, 0.2], ids=["muscle", "fat"])
def test_a_flat_region_has_no_checkerboard_or_patch_grid(limbs, level):
    made = translate_slices(limbs.generators[0], np.full((1, 160, 160), level, np.float32))
    assert limbs.plan.target.intensity.restore(made)[0, 64:96, 64:96].std() < 2


def test_onnx_runtime_agrees_within_1_hu_on_real_slices(limbs, subject, tmp_path):
    session = onnxruntime.InferenceSession(unest.export(limbs.path, out=tmp_path / "limbs.onnx"))
    slices = prepare(subject[0], limbs.plan, limbs.plan.source).values
    theirs = session.run(None, {"slices": slices, "slice_mm": np.float32([2])})[0]
    generator = limbs.generators[0]
    ours = smoothed_stack(translate_stack(generator, slices, 2), slices[:, None], generator.smoothing_mm, 2)
    restore = limbs.plan.target.intensity.restore
    np.testing.assert_allclose(restore(theirs), restore(ours), atol=1)
