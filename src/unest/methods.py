"""The names that a method of one's own is made from. `examples/small_cnn.py` is one."""

from unest.networks.generator import Generated, Generator, GeneratorSettings
from unest.training.method import Method, Term
from unest.training.methods import METHODS, register
from unest.training.step import Step

__all__ = ["METHODS", "Generated", "Generator", "GeneratorSettings", "Method", "Step", "Term", "register"]
