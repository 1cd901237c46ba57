"""What a model file says about its weights. It names no scan, path or person."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from unest.checks import Check
from unest.networks.registry import AnyGenerator
from unest.prepare.appearance import Appearance, Traits
from unest.prepare.plan import Plan

FORMAT = 5
"""Each format has added fields, whose defaults are what the earlier ones did. So those read as they are."""


class Direction(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    step: int
    """When in training these weights were kept."""
    verdict: tuple[Check, ...]
    input_appearance: Appearance
    channels: list[Traits] = []
    """How each image that goes in looked, in their order, where there are several."""
    usual: dict[str, float] = {}
    """The worst that the training scans did, by check or quantity. A check without one is not made."""


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1, 2, 3, 4, 5] = 5
    unest_version: str
    method: str
    plan: Plan
    generator: AnyGenerator
    directions: tuple[Direction, Direction]
    """Source to target, then the reverse."""
