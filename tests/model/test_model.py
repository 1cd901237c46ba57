from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.registration import phase_cross_correlation

import unest
from tests.made import HEAD_MODEL, dice, mae, person, reoriented
from unest import InputError, Scan
from unest.prepare.body import body_mask


@pytest.fixture(scope="module")
def model():
    return unest.load(HEAD_MODEL)


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_any_axis_order_gives_the_same_values_at_the_same_places(model, order, flips):
    scan = person(40).mr
    expected, output = (
        reoriented(model.translate(scan), order, flips),
        model.translate(reoriented(scan, order, flips)),
    )
    np.testing.assert_array_equal(output.affine, expected.affine)
    np.testing.assert_allclose(output.voxels, expected.voxels, atol=0.01)


def test_an_oblique_scan_keeps_its_geometry(model):
    scan, (cos, sin) = person(40).mr, (np.cos(0.3), np.sin(0.3))
    tilted = replace(
        scan, affine=np.array([[1, 0, 0, 5], [0, cos, -sin, 0], [0, sin, cos, 0], [0, 0, 0, 1]]) @ scan.affine
    )
    output = model.translate(tilted)
    np.testing.assert_array_equal(output.affine, tilted.affine)
    np.testing.assert_allclose(output.voxels, model.translate(scan).voxels, atol=0.01)


@pytest.mark.parametrize("spacing", [(3, 3, 8), (1.3, 1.7, 8), (4.1, 3.7, 6)])
def test_nothing_shifts_at_any_size_or_spacing(model, spacing):
    someone = person(40, spacing=spacing)
    output = model.translate(someone.mr)
    shift, *_ = phase_cross_correlation(
        someone.ct.voxels, output.voxels, upsample_factor=10, normalization=None
    )
    assert np.abs(shift * spacing).max() < 1


@pytest.mark.parametrize(
    "part", [np.s_[:, :, 10:11], np.s_[30:35, 30:37, 9:12], np.s_[32:33, 40:41, 10:11], np.s_[30:31]]
)
def test_tiny_scans_and_single_slices(model, part):
    scan = replace(person(40).mr, voxels=person(40).mr.voxels[part])
    assert model.translate(scan, force=True).voxels.shape == scan.voxels.shape


def test_a_single_slice_is_not_refused(model):
    someone = person(40)
    output = model.translate(replace(someone.mr, voxels=someone.mr.voxels[:, :, 12]))
    assert dice(output.voxels[..., 0] > 200, someone.ct.voxels[..., 12] > 200) > 0.6


@pytest.mark.parametrize("factor", [0.01, 1000])
def test_the_scale_of_an_mr_does_not_matter(model, factor):
    scan = person(40).mr
    np.testing.assert_allclose(
        model.translate(replace(scan, voxels=scan.voxels * factor)).voxels,
        model.translate(scan).voxels,
        atol=0.1,
    )


def test_more_background_is_air_and_changes_nothing(model):
    someone = person(40)
    output = model.translate(
        replace(someone.mr, voxels=np.pad(someone.mr.voxels, ((80, 40), (40, 64), (3, 3))))
    )
    assert output.voxels[:40].max() == output.voxels[..., :3].max() == -1000
    inner = replace(output, voxels=output.voxels[80:-40, 40:-64, 3:-3])
    assert mae(inner, someone.ct, someone.mask) < 1.05 * mae(
        model.translate(someone.mr), someone.ct, someone.mask
    )


def test_slices_of_pure_air_skip_the_network(model):
    scan, seen = person(40).mr, []
    with model.generators[0].register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0]))):
        model.translate(replace(scan, voxels=np.pad(scan.voxels, ((0, 0), (0, 0), (50, 50)))))
    assert 0 < sum(seen) < 2 * scan.voxels.shape[2]


def test_a_couch_is_not_translated(model):
    ct = person(40).ct
    padded = np.pad(ct.voxels, ((0, 0), (12, 0), (0, 0)), constant_values=-1000)
    with_couch = padded.copy()
    with_couch[:, 4:6] = 300
    plain, output = (
        model.translate(replace(ct, voxels=voxels), reverse=True) for voxels in (padded, with_couch)
    )
    np.testing.assert_allclose(output.voxels, plain.voxels, atol=0.01 * plain.voxels.max())


def test_a_smooth_ellipsoid_has_no_steps_between_slices(model):
    x, y, z = np.mgrid[-1:1:64j, -1:1:72j, -1:1:40j]
    inside = ndimage.gaussian_filter(1.0 * ((x / 0.8) ** 2 + (y / 0.8) ** 2 + (z / 0.9) ** 2 < 1), 1)
    voxels = person(40).mr.voxels
    scan = Scan(np.where(inside > 0.98, 0.45, inside) * voxels.max(), np.diag([3, 3, 4, 1]), "mr")
    output = model.translate(scan, force=True)
    assert np.abs(np.diff(output.voxels[24:40, 28:44, 12:28].mean((0, 1)))).max() < 3
    assert dice(body_mask(output), inside > 0.1) > 0.93


def test_the_model_chooses_its_own_series_in_a_patients_folder(model, tmp_path):
    mr = unest.read(person(40).mr.write_dicom(tmp_path / "mr"))
    model.translate(mr).write_dicom(tmp_path / "ct")
    np.testing.assert_array_equal(model.translate(tmp_path).voxels, model.translate(mr).voxels)
    with pytest.raises(InputError, match="use --reverse"):
        model.translate(tmp_path / "ct")


def test_arrays_and_images_of_other_libraries_translate_alike(model):
    scan = person(40).mr
    expected = model.translate(scan).voxels
    for other in (scan.to_nibabel(), scan.to_sitk(), Scan(scan.voxels.astype(np.float64), scan.affine)):
        np.testing.assert_allclose(model.translate(other).voxels, expected, atol=0.01)


@pytest.mark.parametrize(
    ("scan", "reverse", "cause"),
    [
        (lambda p: p.ct, False, "is CT.*use --reverse"),
        (lambda p: p.pet, False, "is PET"),
        (lambda p: Scan(p.pet.voxels, p.pet.affine), False, "another contrast, anatomy or modality"),
        (lambda p: person(40, contrast="fat-suppressed").mr, False, "another contrast"),
        (lambda p: Scan(p.mask, p.mr.affine), False, "labels"),
        (lambda p: Scan(p.mr.voxels[..., 9] // 8, np.eye(4), unit="8-bit"), False, "8-bit"),
        (lambda p: Scan(p.mr.voxels, p.mr.affine), True, "leave out --reverse"),
        (lambda p: Scan(p.ct.voxels.clip(-1024) + 1024, p.ct.affine), True, r"\+1024"),
    ],
)
def test_a_scan_unlike_the_training_scans_is_refused_with_the_cause(model, scan, reverse, cause):
    with pytest.raises(InputError, match=cause):
        model.translate(scan(person(40)), reverse=reverse)
    forced = model.translation(scan(person(40)), reverse=reverse, force=True)
    assert not all(check.passed for check in forced.checks)
