import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from unest.networks.smoothing import smoothed, smoothed_stack

REACH_MM = 3


def stripes(slices):
    return np.zeros((slices, 9, 14), np.float32) + (np.arange(slices, dtype=np.float32) % 2)[:, None, None]


@pytest.mark.parametrize("slice_mm", [0.7, 1, 1.3, 2, 3.3, 4])
def test_stripes_that_the_input_lacks_fade(slice_mm):
    made = stripes(40)
    after = smoothed_stack(made, np.zeros_like(made)[:, None], REACH_MM, slice_mm)
    assert np.abs(np.diff(after[8:-8], axis=0)).max() < 0.4


@pytest.mark.parametrize("channel", [0, 1])
def test_what_one_slice_of_any_channel_shows_stays(channel):
    made, inputs = np.zeros((9, 24, 24), np.float32), np.zeros((9, 2, 24, 24), np.float32)
    made[4, 8:16, 8:16], inputs[4, channel, 8:16, 8:16] = 1, 0.3
    assert smoothed_stack(made, inputs, REACH_MM, 1)[4, 10:14, 10:14].min() > 0.99


def test_thick_slices_and_a_single_one_are_left_alone():
    for made, slice_mm in ((stripes(10), 8), (stripes(2)[1:], 1)):
        assert np.array_equal(smoothed_stack(made, 0 * made[:, None], REACH_MM, slice_mm), made)


@given(st.integers(2, 70), st.sampled_from([(1, [3, 1]), (0.5, [6, 3, 1]), (3, [1])]))
def test_nothing_is_lost_and_parts_give_what_the_whole_does(slices, spacing):
    made, inputs = np.random.default_rng(slices).uniform(0, 0.1, (2, slices, 1, 6, 7)).astype(np.float32)
    after = smoothed_stack(made[:, 0], inputs, REACH_MM, spacing[0])
    whole = smoothed(torch.tensor(made[:, 0]), torch.tensor(inputs), spacing[1])
    np.testing.assert_allclose(after, whole, atol=1e-6)
    np.testing.assert_allclose(after.sum(0), made[:, 0].sum(0), atol=1e-4)
