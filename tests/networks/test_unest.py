import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from unest.networks.generator import Generated, Generator, GeneratorSettings
from unest.networks.inference import OTHER_VIEWS, PLAIN, apply, translate_slices
from unest.networks.unest import UNestSettings

PAPER_SIZE = UNestSettings.preset("paper")
SMALL_PAPER = PAPER_SIZE.model_copy(update={"channels": (8, 8, 8), "width": 24, "mlp_width": 32})


@pytest.mark.parametrize("settings", [UNestSettings(), SMALL_PAPER], ids=["compact", "paper"])
@pytest.mark.parametrize("size", [(1, 1), (7, 30), (64, 48), (33, 97)])
def test_any_slice_size_comes_back(settings, size):
    made = apply(settings.build(), torch.randn(2, 1, *size))
    assert made.shape == (2, *size)
    assert made.isfinite().all()


@pytest.mark.parametrize("notch", [False, True])
def test_the_notch_removes_a_checkerboard(notch):
    generator = UNestSettings(notch=notch).build()
    generator.ends.to_pixels.weight.detach().zero_()
    generator.ends.to_pixels.bias.detach().copy_(torch.tensor([0.1, 0.5, 0.2, 0.8]))
    made = apply(generator, torch.zeros(1, 1, 32, 32))
    assert made.mean().item() == pytest.approx(0.4)
    assert (made.std() < 1e-6) == notch


def test_the_papers_size():
    with torch.device("meta"):
        count = sum(weight.numel() for weight in PAPER_SIZE.build().parameters())
    assert PAPER_SIZE.patch == 16
    assert count == pytest.approx(40.3e6, rel=0.03)


def test_the_true_mask_steers_attention_when_given():
    torch.manual_seed(0)
    network, stack = SMALL_PAPER.build(), torch.randn(1, 1, 64, 64)
    made = network(stack)
    assert made.foreground.shape == (1, 1, 4, 4)
    predicted = torch.nn.functional.interpolate((made.foreground > 0).float(), scale_factor=16)
    assert torch.equal(network(stack, predicted).image, made.image)
    assert not torch.allclose(network(stack, 1 - predicted).image, made.image)


def test_no_tensor_grows_with_the_square_of_the_tokens():
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    network, mask = UNestSettings().build(), torch.zeros(1, 1, 512, 512)
    mask[..., :256] = 1
    with torch.no_grad(), Largest() as largest:
        network(torch.zeros(1, 1, 512, 512), mask)
    tokens = 64 * 64
    assert 0 < largest.size < tokens**2 / 4


def test_each_view_is_undone():
    class Same(Generator):
        def __init__(self):
            super().__init__(GeneratorSettings(kind="same"))
            self.weight = torch.nn.Parameter(torch.ones(()))

        def forward(self, image, mask=None):
            return Generated(image)

    values = np.random.default_rng(0).uniform(-1, 1, (2, 5, 7)).astype(np.float32)
    assert len({PLAIN, *OTHER_VIEWS}) == 8
    for view in OTHER_VIEWS:
        np.testing.assert_allclose(
            translate_slices(Same(), values, view), (values + 1) * view.gain - 1, atol=1e-6
        )


def test_a_slice_does_not_depend_on_its_batch():
    torch.manual_seed(0)
    network = SMALL_PAPER.build()
    values = np.random.default_rng(0).normal(size=(5, 40, 40)).astype(np.float32)
    np.testing.assert_allclose(
        translate_slices(network, values)[2], translate_slices(network, values[2:3])[0], atol=1e-4
    )
