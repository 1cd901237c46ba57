import numpy as np
import pytest
import torch

from tests.made import QUICK, person, prepared
from unest.training.dice import Dice, Share
from unest.training.feed import Feed
from unest.training.fitting import fit_contrast
from unest.training.judge import hold_out
from unest.training.sampling import draw_crops, draw_slices
from unest.training.settings import Settings
from unest.training.trainer import Trainer

CPU = torch.device("cpu")


def crops(scans, step=0, share=Share()):  # noqa: B008
    return draw_crops(scans, Dice(0, step, "test", 8, share, CPU), 16)


def test_processes_share_the_batch_that_one_would_draw():
    scans = [np.random.default_rng(0).random((9, 2, 30, 30)).astype(np.float16)]
    whole = crops(scans).image
    assert all(torch.equal(crops(scans, share=Share(rank, 2)).image, whole[rank::2]) for rank in (0, 1))
    assert not torch.equal(crops(scans, step=1).image, whole)


def test_a_scan_smaller_than_the_crop_gains_no_air():
    assert crops([np.ones((2, 2, 3, 40), np.float16)]).image.min() > 0.99


@pytest.mark.parametrize(("count", "held"), [(4, 1), (20, 2), (5000, 32)])
def test_held_out_scans_do_not_train(count, held):
    training, held_out = hold_out(count, 0.1, seed=1)
    assert len(held_out) == held
    assert sorted(training + held_out) == list(range(count))


@pytest.mark.parametrize(("image", "depth"), [(-1, 0), (-0.2, 24)], ids=["all air", "all body"])
def test_losses_are_finite_with_one_kind_of_token(tmp_path, image, depth):
    plan = prepared(tmp_path, [person(0).mr], [person(1).ct]).plan
    layers = np.array([image, depth, 0, image], np.float16)[:, None, None] * np.ones(
        (3, 4, 40, 40), np.float16
    )
    settings = Settings(**QUICK, weights={"adversarial": 0.01})
    contrast = fit_contrast(
        prepared(tmp_path / "real", [person(0).mr], [person(1).ct]).scans(tmp_path / "real"), plan, 0, 5
    )
    trainer = Trainer(Feed([[layers[:, :2]], [layers]], plan, contrast, settings, Share(), CPU))
    seen = {}
    for number in range(16):
        seen |= trainer.step(number, 0.5, "real scans" if number >= 8 else "warm start")
    assert seen.keys() == {term.name for term in trainer.terms}
    assert np.isfinite(list(seen.values())).all()


def test_matched_slices_lie_within_3_per_cent_of_each_other():
    def ramp(count):
        return np.linspace(0, 1, count, dtype=np.float16)[:, None, None, None] * np.ones(
            (2, 6, 40), np.float16
        )

    places = Dice(0, 0, "places", 200, Share(), CPU).each()
    short, long = (
        draw_slices([ramp(count)], Dice(0, 0, str(count), 200, Share(), CPU), 16, places)
        for count in (300, 900)
    )
    gaps = (short.image - long.image)[:, 0, 8, 8].abs()
    assert 0.02 < gaps.max() < 0.035
    assert (short.image[:, :, :5] == -1).all()
    assert (short.image[:, :, 5:11] >= 0).all()
