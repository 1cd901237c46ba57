"""A run's settings, from defaults, a TOML file and options."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from unest.errors import InputError
from unest.networks.generator import GeneratorSettings
from unest.networks.registry import GENERATORS
from unest.networks.unest import UNestSettings
from unest.training.method import Method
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
    values = {**method.defaults, "generator": method.generator.model_dump()}
    values = _with_preset(values, _gpu_defaults(method, chosen) if on_gpu else {})
    if stored and stored.get("method") == name:
        # A run keeps its sizes and its schedule on another device, and where the defaults have changed.
        kept = {*method.defaults, *method.gpu_defaults, "generator", "learning_rate", "sampling"}
        kept |= method.settings.model_fields.keys() - Settings.model_fields.keys()
        values |= {key: stored[key] for key in (kept - ADJUSTABLE) & stored.keys()}
    values = _with_preset(values, chosen)
    # One file can serve a comparison, so each method passes over the others' settings.
    others = {key for other in METHODS.values() for key in other.settings.model_fields}
    values = {
        key: value
        for key, value in values.items()
        if key in method.settings.model_fields or key not in others
    }
    settings = _validated(method, values)
    if settings.sampling != "crops":
        settings = _validated(method, laid_over(values, {"generator": {"canvas": settings.crop}}))
    losses = [term.name for term in method.all_terms]
    for loss in settings.weights:
        if loss not in losses:
            raise InputError(f"the method {name} has no loss '{loss}'{suggestion(loss, losses)}")
    multiple = settings.generator.size_multiple
    is_adversarial = any(term.adversarial for term in method.terms)
    least = max(settings.generator.canvas, settings.discriminator.smallest_crop * is_adversarial)
    if settings.crop % multiple or settings.crop < least:
        raise InputError(f"crop is {settings.crop}; make it a multiple of {multiple}, and at least {least}")
    return settings


def _gpu_defaults(method: Method, chosen: Values) -> Values:
    """A larger preset is for the method's own generator, and only while the user has not sized it."""
    defaults, own = dict(method.gpu_defaults), chosen.get("generator", {})
    preset = method.generator.PRESETS.get(defaults.get("generator", {}).get("preset"), {})
    is_own_kind = isinstance(own, dict) and own.get("kind", method.generator.kind) == method.generator.kind
    if not preset or not is_own_kind or own.keys() & {"preset", "stem", *preset}:
        defaults.pop("generator", None)
    return defaults


def _with_preset(lower: Values, upper: Values) -> Values:
    """Lay `upper` over `lower`. A preset in it gives the sizes that it does not set itself."""
    table = upper.get("generator")
    if not isinstance(table, dict) or "preset" not in table:
        return laid_over(lower, upper)
    own = dict(table)
    name, kind = str(own.pop("preset")), str(own.get("kind", lower["generator"]["kind"]))
    presets = GENERATORS.get(kind, GeneratorSettings).PRESETS
    if name not in presets:
        hint = suggestion(name, presets) if presets else "; set its sizes one by one"
        raise InputError(f"the generator {kind} has no preset '{name}'{hint}")
    return laid_over(lower, upper | {"generator": presets[name] | own})


def _validated(method: Method, values: Values) -> Settings:
    try:
        return method.settings.model_validate(values)
    except ValidationError as error:
        raise InputError(_explained(error.errors()[0], method, values)) from error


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


def _explained(error: Any, method: Method, values: Values) -> str:
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        table = values["generator"] if isinstance(values["generator"], dict) else {}
        generator = GENERATORS.get(str(table.get("kind")), UNestSettings)
        known = method.settings().model_dump() | {
            "generator": dict.fromkeys(["preset", *generator.model_fields])
        }
        return f"there is no setting '{name}'{suggestion(name, known | flattened(known))}"
    return f"the setting {name} cannot be {error['input']!r}: {error['msg'].lower()}"


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    misplaced = [option for option in known if option.rpartition(".")[2] == name.rpartition(".")[2]]
    close = misplaced or difflib.get_close_matches(name, known, n=1)
    return f"; did you mean '{close[0]}'?" if close else f"; use one of {', '.join(known)}"
