"""A run's settings, from defaults, a TOML file and options."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from unest.errors import InputError
from unest.networks.kinds import GENERATORS
from unest.networks.unest import UNestSettings
from unest.training.methods import METHODS
from unest.training.settings import ADJUSTABLE, BUDGETS, Settings

Values = dict[str, Any]


def read_config(path: Path) -> Values:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def chosen_values(config: str | Path | Mapping[str, Any] | None, options: Values) -> Values:
    """Return what the user set. An option wins over the file, and its kind of budget over the file's."""
    values = read_config(Path(config)) if isinstance(config, str | Path) else dict(config or {})
    options = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in options.items()
        if value is not None
    }
    if len(budgets := [name for name in BUDGETS if name in options]) > 1:
        raise InputError(f"give --{budgets[-1]} or --{budgets[0]}, not both")
    return laid_over(values, options)


def laid_over(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> Values:
    """Merge settings table by table. Another kind of generator, or of budget, starts afresh."""
    replaced = BUDGETS if upper.keys() & BUDGETS else ()
    merged = {name: value for name, value in lower.items() if name not in replaced} | dict(upper)
    for name, table in upper.items():
        under = lower.get(name)
        if isinstance(table, dict) and isinstance(under, dict):
            is_another_kind = "kind" in table and table["kind"] != under.get("kind", table["kind"])
            merged[name] = table if is_another_kind else under | table
    return merged


def resolve(chosen: Values, *, on_gpu: bool = False, stored: Values | None = None) -> Settings:
    """Lay the user's values over the method's. `stored` are those of a run that is going on."""
    name = chosen.get("method", "unest")
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"there is no method '{name}'{suggestion(str(name), METHODS)}")
    method = METHODS[name]
    # Sizes that came from the device stay when a run moves to another one.
    kept = stored if stored and stored.get("method") == name else {}
    sizes = {key: kept[key] for key in method.gpu_defaults if key in kept and key not in ADJUSTABLE}
    by_device = (dict(method.gpu_defaults) if on_gpu else {}) | sizes
    values = reduce(
        laid_over, [{**method.defaults, "generator": method.generator.model_dump()}, by_device, chosen]
    )
    settings = _validated(values)
    if settings.sampling != "crops":
        settings = _validated(laid_over(values, {"generator": {"canvas": settings.crop}}))
    losses = [term.name for term in method.terms]
    for loss in settings.weights:
        if loss not in losses:
            raise InputError(f"the method {name} has no loss '{loss}'{suggestion(loss, losses)}")
    multiple = settings.generator.size_multiple
    least = max(settings.generator.canvas, settings.discriminator.smallest_crop)
    if settings.crop % multiple or settings.crop < least:
        raise InputError(f"crop is {settings.crop}; make it a multiple of {multiple}, and at least {least}")
    return settings


def _validated(values: Values) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(_explained(error.errors()[0], values)) from error


def flattened(values: Values) -> Values:
    """Return settings by their dotted names."""
    flat: Values = {}
    for name, value in values.items():
        flat |= (
            {f"{name}.{key}": inner for key, inner in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat


def _explained(error: Any, values: Values) -> str:
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        table = values["generator"] if isinstance(values["generator"], dict) else {}
        generator = GENERATORS.get(str(table.get("kind")), UNestSettings)
        known = Settings().model_dump() | {"generator": dict.fromkeys(generator.model_fields)}
        return f"there is no setting '{name}'{suggestion(name, known | flattened(known))}"
    return f"the setting {name} cannot be {error['input']!r}: {error['msg'].lower()}"


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    misplaced = [option for option in known if option.rpartition(".")[2] == name.rpartition(".")[2]]
    close = misplaced or difflib.get_close_matches(name, known, n=1)
    return f"; did you mean '{close[0]}'?" if close else f"; use one of {', '.join(known)}"
