"""Start a run from a trained model, and keep what it knows."""

import numpy as np

from unest.errors import InputError
from unest.jobs.train.config import Values, laid_over
from unest.jobs.train.sets import ScanSets
from unest.model.model import Model
from unest.prepare.store import Cohort
from unest.training.settings import Settings

GENTLER = 0.4
"""The share of the usual learning rate, whose first steps would scatter the weights."""


def with_its_generator(chosen: Values, start: Model) -> Values:
    """Add the model's method and generator to the user's values, and refuse any that contradict them."""
    own, plan = start.description.generator.model_dump(mode="json"), start.plan
    given = {
        **chosen.get("generator", {}),
        **{key: chosen[key] for key in ("plane", "pixel_mm") if key in chosen},
    }
    for name, value in given.items():
        if not np.array_equal(value, (own | {"plane": plan.plane, "pixel_mm": plan.pixel_mm}).get(name, "")):
            raise InputError(f"{start.path} decides the setting {name}; leave it out with --start-from")
    return laid_over({"method": start.description.method}, chosen) | {"generator": own}


def refuse_other_kinds(sets: ScanSets, start: Model) -> None:
    wanted = [domain.kind for domain in start.plan.domains]
    if [scans[0].kind for scans in sets.sides] != wanted:
        raise InputError(f"{start.path} translates {wanted[0]} to {wanted[1]}; give those, in that order")
    if (count := start.description.generator.channels_in) != sets.channel_count:
        raise InputError(f"{start.path} takes {count - 1} further channels; give --channel as often")


def for_adapting(settings: Settings, chosen: Values, start: Model, cohort: Cohort) -> Settings:
    """Learn more gently. Skip a warm start if the scans look as the model's did: it knows more than that."""
    is_familiar = not any(
        direction.input_appearance.oddity(
            {name: sum(span) / 2 for name, span in side.appearance.ranges.items()}
        )
        for direction, side in zip(start.description.directions, cohort.sides, strict=True)
    )
    changes = {"learning_rate": settings.learning_rate * GENTLER} | ({"warm_start": 0} if is_familiar else {})
    known = type(settings).model_fields
    return settings.model_copy(update={k: v for k, v in changes.items() if k in known and k not in chosen})
