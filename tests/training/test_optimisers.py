import torch

from unest.training.optimisers import muon_and_adam


def test_p7_a_scalar_learns_beside_a_wide_and_a_tall_matrix():
    torch.manual_seed(0)
    weights = [torch.nn.Parameter(torch.randn(shape)) for shape in ((), (16, 8, 3, 3), (48, 16))]
    before, optimisers = [weight.detach().norm() for weight in weights], muon_and_adam(weights)
    sum(weight.square().sum() for weight in weights).backward()
    for optimiser in optimisers:
        optimiser.step()
    assert all(weight.norm() < earlier - 1e-4 for weight, earlier in zip(weights, before, strict=True))
