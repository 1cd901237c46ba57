"""What only one side shows must be neither invented nor erased.

The MR scans have lesions. The CT scans have none, and are larger, shifted, set in more air and on a couch.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import unest
from tests.made import dice, write_set
from unest.phantoms.person import phantom
from unest.prepare.body import body_mask


def larger_shifted_on_a_couch(ct):
    voxels = np.pad(ct.voxels, ((30, 10), (30, 10), (0, 0)), constant_values=-1000)
    voxels[5:-5, 24:28] = 300
    return replace(ct, voxels=voxels, affine=ct.affine @ np.diag([1.15, 1.15, 1.15, 1]))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlike")
    mr = write_set(folder / "mr", [phantom(seed, contrast="t2").mr for seed in range(4)], ".nii")
    ct = [larger_shifted_on_a_couch(phantom(seed, lesions=False).ct) for seed in range(4, 8)]
    config = {"crop": 48, "fewest_warm_steps": 0, "warm_start": 0.45}
    options = {"out": folder / "run", "steps": 1000, "config": config}
    return unest.train(
        mr, write_set(folder / "ct", ct, ".nii"), source_modality="mr", target_modality="ct", **options
    )


@pytest.fixture(scope="module")
def ill():
    return phantom(100, contrast="t2")


@pytest.fixture(scope="module")
def well():
    return phantom(100, contrast="t2", lesions=False)


def deep_brain(someone):
    return ndimage.binary_erosion(abs(someone.ct.voxels - 32) < 25, iterations=2)


def test_the_outline_is_the_inputs_and_no_couch_appears(model, ill):
    made = model.translate(ill.mr)
    assert dice(body_mask(made), ill.mask) > 0.97
    air = ~ndimage.binary_dilation(ill.mask, iterations=3)
    assert np.mean(made.voxels[air] > -800) < 0.01  # the couch would be 6% of it


def test_air_fat_muscle_and_bone_are_in_order(model, ill):
    made, real = model.translate(ill.mr).voxels, ill.ct.voxels
    air, fat, muscle, bone = (np.median(made[abs(real - hu) < 20]) for hu in (-1000, -100, 50, 1100))
    assert air < -950
    assert fat < muscle - 20
    assert bone > 400


def test_a_lesion_in_the_input_stays_where_it_is(model, ill, well):
    change = np.abs(model.translate(ill.mr).voxels - model.translate(well.mr).voxels)
    elsewhere = deep_brain(well) & ~ndimage.binary_dilation(ill.lesions, iterations=3)
    assert change[ill.lesions].mean() > max(3, 10 * change[elsewhere].mean())


def test_no_lesion_is_invented_on_the_side_that_has_them(model, ill, well):
    made = model.translate(well.ct, reverse=True, force=True).voxels[deep_brain(well)]
    real_contrast = np.median(ill.mr.voxels[ill.lesions]) / np.median(well.mr.voxels[deep_brain(well)])
    assert np.percentile(made, 99.5) / np.median(made) < (1 + real_contrast) / 2


def test_eyes_and_ventricles_do_not_become_bone(model, well):
    fluid = ndimage.binary_erosion(abs(well.ct.voxels - 8) < 18) & (
        well.mr.voxels > np.percentile(well.mr.voxels, 95)
    )
    assert fluid.sum() > 100
    assert np.mean(model.translate(well.mr).voxels[fluid] > 200) < 0.02
