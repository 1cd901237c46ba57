"""Every method by its name. Each has a file here."""

from unest.networks.kinds import GENERATORS
from unest.training.method import Method
from unest.training.methods.attentiongan import ATTENTIONGAN
from unest.training.methods.cyclegan import CYCLEGAN
from unest.training.methods.maskgan import MASKGAN
from unest.training.methods.paper import PAPER
from unest.training.methods.sc_cyclegan import SC_CYCLEGAN
from unest.training.methods.unest import UNEST
from unest.training.methods.unetr import SWIN_UNETR, UNETR

METHODS = {
    "unest": UNEST,
    "paper": PAPER,
    "cyclegan": CYCLEGAN,
    "sc-cyclegan": SC_CYCLEGAN,
    "attentiongan": ATTENTIONGAN,
    "maskgan": MASKGAN,
    "unetr": UNETR,
    "swin-unetr": SWIN_UNETR,
}
BUILT_IN = dict(METHODS)


def register(name: str, method: Method) -> None:
    """Let `train` and `compare` use a method by this name, and `load` open the models that it makes."""
    kind, settings = method.generator.kind, type(method.generator)
    if name in BUILT_IN:
        raise ValueError(f"there is a method '{name}' already; choose another name")
    if any(own.generator.kind == kind and type(own.generator) is not settings for own in BUILT_IN.values()):
        raise ValueError(f"there is a generator '{kind}' already; give {settings.__name__} another kind")
    METHODS[name], GENERATORS[kind] = method, settings
