"""A generator and a loss of one's own, as two methods.

unest --plugin examples/small_cnn.py train scans/mr scans/ct --from mr --to ct --out run --method small-cnn
"""

from dataclasses import replace

from torch import Tensor, nn

from unest.methods import METHODS, Generated, Generator, GeneratorSettings, Step, Term, register


class SmallSettings(GeneratorSettings):
    kind: str = "small-cnn"
    width: int = 16

    def build(self) -> Generator:
        return SmallCNN(self)


class SmallCNN(Generator):
    def __init__(self, settings: SmallSettings) -> None:
        super().__init__(settings)
        self.layers = nn.Sequential(
            nn.Conv2d(1, settings.width, 5, padding=2),
            nn.BatchNorm2d(settings.width),
            nn.ReLU(),
            nn.Conv2d(settings.width, 1, 5, padding=2),
        )

    def forward(self, image: Tensor, mask: Tensor | None = None) -> Generated:
        return Generated(self.layers(image).float())


def smoothness(step: Step) -> Tensor:
    return step.translated(0).image.diff().abs().mean()


# The generator under the default recipe.
register("small-cnn", replace(METHODS["unest"], generator=SmallSettings(), gpu_defaults={}))

# The same generator in a CycleGAN with one more loss.
cyclegan = METHODS["cyclegan"]
terms = (*cyclegan.terms, Term("smoothness", smoothness, 0.1))
register("smooth-cyclegan", replace(cyclegan, generator=SmallSettings(), terms=terms))
