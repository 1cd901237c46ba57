import numpy as np
import pytest
import torch

import unest
from tests.made import HEAD_MODEL, TINY, person, reoriented
from unest.jobs.train.config import resolve
from unest.networks.unest import UNestSettings


@pytest.fixture(scope="module")
def model():
    return unest.load(HEAD_MODEL)


def test_the_body_sees_the_body_and_the_background_its_window(model):
    inside, outside = unest.attention(model, person(9).mr, voxels=[(32, 37, 10), (1, 1, 10)])
    area = model.description.generator.patch**2
    assert inside.foreground[inside.pixel] > 0.5 > outside.foreground[outside.pixel]
    assert ((inside.weights > 0) == (inside.foreground > 0.5)).all()
    assert inside.weights.sum((1, 2)) / area == pytest.approx(1, abs=0.05)
    assert area < (outside.weights[0] > 0).sum() <= 9 * area


def test_a_point_is_the_same_place_in_any_axis_order(model):
    scan, voxel = person(9).mr, (20, 50, 12)
    point = (scan.affine @ (*voxel, 1))[:3]
    (plain,) = unest.attention(model, scan, voxels=[voxel])
    (turned,) = unest.attention(model, reoriented(scan, (2, 0, 1), (-1, 1, -1)), points=[point])
    assert plain.pixel == turned.pixel
    np.testing.assert_allclose(plain.weights, turned.weights, atol=1e-5)
    marked = scan.voxels.copy()
    marked[voxel] *= 3
    (found,) = unest.attention(model, unest.Scan(marked, scan.affine), voxels=[voxel])
    assert np.unravel_index((found.image - plain.image).argmax(), plain.image.shape) == plain.pixel


def test_without_a_point_the_middle_of_the_body_is_shown_in_any_axis_order(model):
    scans = (person(9).mr, reoriented(person(9).mr, (2, 0, 1), (-1, 1, -1)))
    plain, turned = (scan.affine @ (*unest.attention(model, scan)[0].voxel, 1) for scan in scans)
    np.testing.assert_allclose(plain, turned)
    assert np.abs(plain[:2]).max() < 20


def test_force_shows_a_series_of_the_other_modality(model, tmp_path):
    ct = person(9).ct.write_dicom(tmp_path / "ct")
    with pytest.raises(unest.InputError, match="use --reverse"):
        unest.attention(model, ct)
    assert len(unest.attention(model, ct, force=True)) == 1


def test_the_weights_are_the_softmax_of_queries_and_keys():
    network, seen = UNestSettings(scope="global", blocks=1, channels=(32, 64), width=64).build(), []
    (branch,) = network.blocks[0].branches
    branch.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
    weights = network.attention(torch.randn(1, 1, 32, 48), 9, 17)
    query, key = branch.query(seen[0]).view(24, 2, 32), branch.key_value(seen[0])[..., :64].reshape(24, 2, 32)
    expected = (torch.einsum("hc,khc->hk", query[8], key) / 32**0.5).softmax(1).mean(0)
    torch.testing.assert_close(weights.flatten(), expected)


def test_unetr_attends_everywhere_and_a_resnet_not_at_all():
    image = torch.randn(1, 1, 64, 96)
    unetr, resnet = (
        resolve({"method": name, **TINY[name]}).generator.build() for name in ("unetr", "cyclegan")
    )
    weights = unetr.attention(image, 5, 90)
    assert weights.shape == (12, 4, 6)
    torch.testing.assert_close(weights.sum((1, 2)), torch.ones(12))
    assert resnet.attention(image, 5, 90) is None


def test_the_command_draws_a_picture_and_refuses_a_wrong_place(cli, tmp_path):
    command = (
        "attention",
        HEAD_MODEL,
        person(9).mr.write(tmp_path / "mr.nii"),
        "--out",
        tmp_path / "map.png",
    )
    for options, cause in [
        (("--voxel", "1,2"), "three"),
        (("--point", "0,0,999"), "outside"),
        (("--block", 9), "block"),
    ]:
        assert cause in cli(*command, *options).err
    assert not (tmp_path / "map.png").exists()
    assert cli(*command, "--point", "-10,0,0", "--voxel", "30,30,9").code == 0
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli(*command).err
