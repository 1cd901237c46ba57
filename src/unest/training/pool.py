"""Earlier outputs of a generator, which keep its discriminator from chasing only the latest."""

import torch
from torch import Tensor, nn

from unest.training.dice import Dice


class Pool(nn.Module):
    images: Tensor
    filled: Tensor

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(count, 1, size, size))
        self.register_buffer("filled", torch.zeros((), dtype=torch.int64))

    @torch.no_grad()
    def forward(self, made: Tensor, dice: Dice) -> Tensor:
        """Keep each image while there is room. After that, swap half of them for kept ones."""
        shown, filled, count = made.clone(), int(self.filled), len(self.images)
        for index, (image, chance) in enumerate(zip(made.nan_to_num(), dice.each(), strict=True)):
            if filled < count:
                self.images[filled] = image
                filled += 1
            elif (place := int(2 * count * chance)) < count:
                shown[index] = self.images[place]
                self.images[place] = image
        self.filled.fill_(filled)
        return shown
