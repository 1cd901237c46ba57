"""Registration, and what is made of the registered scans."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from tests.made import dice, person, prepared
from unest.checks.anatomy import Registered, anatomy_check
from unest.prepare.store import StoredScan
from unest.training.atlases.fusion import fused
from unest.training.atlases.library import Library
from unest.training.atlases.targets import Target, Targets
from unest.training.pairs.alignment import aligned
from unest.training.pairs.realignment import realigned
from unest.training.simulation.contrast import Roles

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    """The plan, one person's MR and CT, and the CTs of three others."""
    folder = tmp_path_factory.mktemp("heads")
    people = [person(seed, spacing=(2, 2, 4)) for seed in range(4)]
    cohort = prepared(folder, [people[0].mr], [someone.ct for someone in people])
    [mr], [ct, *others] = cohort.scans(folder)
    return cohort.plan, mr, ct, others


def tensors(scan):
    return torch.tensor(scan.image[:, 0]).float(), torch.tensor(scan.depth).float()


def registered(plan, scan, atlases):
    return Library(atlases, Roles(plan), CPU).registered(*tensors(scan), scan.slice_mm, 4)


@pytest.fixture(scope="module")
def votes(heads):
    plan, _, ct, others = heads
    return registered(plan, ct, others)


def part(scan, where):
    return replace(scan, layers={name: layer[where] for name, layer in scan.layers.items()})


@pytest.mark.parametrize("slab", [np.s_[:], np.s_[20:]], ids=["whole", "upper part"])
def test_other_peoples_skulls_land_on_this_ones_the_same_way_each_time(heads, slab):
    plan, _, ct, others = heads
    scan = part(ct, slab)
    found, again = (registered(plan, scan, others[:1])[0].nan_to_num(-1) for _ in range(2))
    assert torch.equal(found, again)
    assert dice(found.numpy() > 0, scan.image[:, 0] > 0) > 0.8


def test_what_an_atlas_does_not_reach_is_unknown(heads):
    plan, _, ct, _ = heads
    [found] = registered(plan, ct, [part(ct, np.s_[15:])]).numpy()
    assert np.isnan(found[:10][ct.depth[:10] > 10]).mean() > 0.9
    assert np.isfinite(found[20:-2][ct.depth[20:-2] > 0]).all()


def test_a_picture_is_registered_to_the_pictures_most_like_it(heads):
    plan, _, ct, others = heads
    pictures = [part(others[0], np.s_[n : n + 1]) for n in range(1, len(others[0]), 3)]
    scan = part(ct, np.s_[25:26])
    assert dice(registered(plan, scan, pictures)[0].numpy() > 0, scan.image[:, 0] > 0) > 0.8


def test_atlases_mend_false_bone_and_a_hole_in_the_skull(heads, votes):
    plan, _, ct, _ = heads
    truth, depth = tensors(ct)
    teacher, (_, rows, columns) = truth.clone(), truth.shape
    hole, blob = np.s_[24:32, rows // 3 : rows // 2], np.s_[24:28, rows // 2 : rows // 2 + 5, columns // 2 :]
    teacher[hole].clamp_(max=-0.2)
    teacher[blob][(depth[blob] > 14) & (depth[blob] < 22)] = 0.6
    target, _, trusted = fused(teacher, votes, depth, ct.slice_mm, Roles(plan))
    assert trusted > 0.6
    wrong = (teacher - truth).abs() > 0.3
    assert (target - truth)[wrong].abs().mean() < 0.35 * (teacher - truth)[wrong].abs().mean()


def test_atlases_that_disagree_leave_the_teacher_alone(heads):
    plan, _, ct, _ = heads
    truth, depth = tensors(ct)
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.standard_normal((4, *truth.shape)), (0, 1, 2, 2))
    unrelated = torch.tensor(np.where(blobs > 1.5 * blobs.std(), 0.5, -0.2)).float()
    target, _, trusted = fused(truth, unrelated.where(depth > 0, -1), depth, ct.slice_mm, Roles(plan))
    assert trusted < 0.2
    assert (target - truth)[depth > 12].abs().mean() < 0.01
    assert torch.equal(fused(truth, unrelated[:1], depth, ct.slice_mm, Roles(plan))[0], truth)


@pytest.mark.parametrize(
    ("alter", "passes"),
    [
        (lambda ct, depth: ct, True),
        (lambda ct, depth: np.where((ct < -0.5) & (depth > 0), 0.5, ct), False),
        (lambda ct, depth: np.where(np.arange(len(ct))[:, None, None] > 14, ct.clip(max=-0.2), ct), False),
        (lambda ct, depth: np.where((depth > 23) & (np.arange(ct.shape[2]) % 4 == 0), 0.5, ct), False),
    ],
    ids=["true", "sinuses of bone", "no crown", "bone in the brain"],
)
def test_the_verdict_compares_with_the_atlases(heads, votes, alter, passes):
    plan, _, ct, _ = heads
    made = Registered(alter(ct.image[:, 0], ct.depth), votes.numpy(), ct.depth)
    assert anatomy_check([made], plan.target, plan.pixel_mm).passed == passes


def test_a_slice_whose_outline_lacks_half_of_the_body_hardly_counts(heads, votes):
    plan, _, ct, _ = heads
    truth, depth = tensors(ct)
    depth[15, : depth.shape[1] // 2] = 0
    weight = fused(truth, votes, depth, ct.slice_mm, Roles(plan)).weight
    assert weight[15].max() < 0.1
    assert weight[16:].min() >= 1


def test_no_target_has_tissue_beyond_the_scans_field_of_view(heads, votes):
    plan, mr, ct, _ = heads
    layers = {name: layer.copy() for name, layer in ct.layers.items()}
    layers["image"][20:, :, :30], layers["depth"][20:, :, :30] = -1, 0
    cut = replace(mr, layers=layers)
    made, depth = tensors(cut)
    assert (tensors(ct)[0][20:, :30] > -0.5).float().mean() > 0.1
    for target, *_ in (
        fused(made, votes, depth, ct.slice_mm, Roles(plan)),
        realigned(made, cut, ct, Roles(plan)),
    ):
        assert target[20:, :30].max() <= -1


def test_a_pair_in_another_pose_is_aligned_on_its_translation(heads):
    plan, mr, ct, _ = heads
    truth, depth = tensors(ct)
    places = np.indices(ct.image.shape, float)
    places[2] += 4 + 2 * np.sin(places[3] / 15)
    layers = {
        name: ndimage.map_coordinates(layer.astype(np.float32), places, order=1, mode="nearest")
        for name, layer in ct.layers.items()
    }
    target, weight, _ = realigned(
        truth, replace(mr, layers=ct.layers), replace(ct, layers=layers), Roles(plan)
    )
    assert dice(layers["image"] > 0, ct.image > 0) < 0.7
    assert dice(target.numpy() > 0, truth.numpy() > 0) > 0.93
    assert weight[depth > 0].mean() > 0.9


def test_a_pair_is_aligned_across_contrasts_and_gas_is_discounted(heads):
    plan, mr, ct, _ = heads
    layers = {name: np.roll(layer, (5, -3), (2, 3))[2:] for name, layer in ct.layers.items()}
    found = aligned(mr, replace(ct, layers=layers), plan, False, CPU)
    _, rows, columns = mr.depth.shape
    known = found.trust.numpy() > 0
    bone = found.target.numpy() > 0.3
    assert np.median(mr.image[:, 0][bone & known]) < -0.7
    layers["image"][20:26, :, rows // 2 - 6 : rows // 2 + 12, columns // 2 - 12 : columns // 2 + 6] = -1
    changed = aligned(mr, replace(ct, layers=layers), plan, False, CPU)
    gas = (changed.target < -0.9) & (found.target > -0.5) & torch.tensor(mr.depth > 20)
    assert changed.trust[gas].mean() < 0.5 * found.trust[gas].mean()
    assert changed.trust[torch.tensor(mr.depth > 0)][-5000:].mean() > 0.9


def test_every_scan_gets_a_turn_before_any_gets_a_second_and_old_files_go(tmp_path):
    scans = [StoredScan({"image": np.zeros((8, 1, 2, 2))}, 1.0) for _ in range(5)]
    targets, order = Targets(scans, tmp_path, "target", None), []
    for step in range(1500):
        for number in targets.due(step, step):
            targets.write(number, step, Target(*torch.full((2, 8, 2, 2), step)))
            targets.take(number, step)
            order.append(number)
    assert sorted(order[:5]) == sorted(order[5:10]) == list(range(5))
    targets.saved()
    again = Targets(scans, tmp_path, "target", targets.saved())
    assert len(list(tmp_path.iterdir())) == 5
    assert [s.layers["target"].max() for s in again.scans] == [
        s.layers["target"].max() for s in targets.scans
    ]
