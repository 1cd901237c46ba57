"""A Gaussian blur as two matrix products, which is faster than a convolution on small crops."""

import torch
from torch import Tensor


def blur(images: Tensor, sigma: Tensor | float) -> Tensor:
    """Blur each square example by a Gaussian, in pixels, which may be its own."""
    sigma = sigma if isinstance(sigma, Tensor) else images.new_full((len(images), 1, 1, 1), sigma)
    place = torch.arange(images.shape[-1], device=images.device, dtype=images.dtype)
    # The floor on the exponent avoids denormal numbers, which are very slow on a CPU.
    weights = (
        (-((place[:, None] - place) ** 2) * (0.5 / sigma.clamp(min=0.05) ** 2)).clamp_(min=-25).softmax(-1)
    )
    weights = weights[:, 0]
    across = (images.flatten(1, 2) @ weights.mT).view_as(images)
    return weights[:, None] @ across
