"""MR whose body a threshold does not find."""

from dataclasses import replace

import numpy as np
import pytest

from tests.made import dice, person
from unest import Scan
from unest.prepare.shading import MILD
from unest.prepare.slices import measure


def measured(scan, voxels):
    return measure(replace(scan, voxels=voxels.astype(np.float32)), "axial", 2, even=True)


@pytest.fixture(scope="module")
def head():
    return person(3, spacing=(2, 2, 4)).mr


@pytest.mark.parametrize(
    "gain",
    [
        lambda shape: np.geomspace(0.1, 1, shape[0])[:, None, None],
        lambda shape: np.geomspace(1, 0.1, shape[2]),
        lambda shape: np.where(np.arange(shape[2]) > 0.55 * shape[2], 0.25, 1),
    ],
    ids=["across", "along", "two stations"],
)
def test_a_strong_falloff_is_left_no_stronger_than_a_mild_one(head, gain):
    clean, shaded = measured(head, head.voxels), measured(head, head.voxels * gain(head.voxels.shape))
    assert dice(clean.body, shaded.body) > 0.98
    low, high = np.percentile(shaded.values[clean.body] / clean.values[clean.body].clip(1e-3), [5, 95])
    assert high / low < np.exp(MILD)


def test_an_even_scan_is_left_as_it_is(head):
    np.testing.assert_array_equal(measured(head, head.voxels).values, measure(head, "axial", 2).values)


def test_a_field_of_view_that_fades_out_is_not_taken_for_shading(head):
    ends = head.voxels[..., 8:].copy()
    ends[..., :3] *= [1e-6, 1e-4, 0.02]
    assert measured(head, ends).level == pytest.approx(measured(head, head.voxels[..., 11:]).level, rel=0.05)


def test_rician_noise_is_not_body(head):
    noise = np.random.default_rng(0).normal(0, 0.07 * np.percentile(head.voxels, 99), (2, *head.voxels.shape))
    noisy = measured(head, np.hypot(head.voxels + noise[0], noise[1]))
    assert dice(noisy.body, measured(head, head.voxels).body) > 0.96


def test_a_dim_wall_and_a_thin_separate_part_are_body():
    x, y, _ = np.mgrid[-100:100, -70:70, :6] * 2
    radius, finger = np.hypot(x / 150, y / 110), np.hypot(x - 180, y - 110) < 10
    signal = np.select([radius < 0.75, radius < 1, finger], [1000, 50, 800])
    voxels = np.hypot(
        *(np.random.default_rng(0).normal(0, 6, (2, *x.shape)) + np.stack([signal, 0 * signal]))
    )
    slices = measure(Scan(voxels, np.diag([2, 2, 6, 1]), "mr"), "axial", 2)
    assert dice(slices.body, slices.layout.view((radius < 1) | finger)) > 0.98
    assert slices.body[slices.layout.view(finger)].mean() > 0.9
