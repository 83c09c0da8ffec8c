"""Describe a fit in a small TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmr.data import RecallData
from cmr.errors import InputError, unknown
from cmr.fitting.records import PathLike
from cmr.limits import MAX_SETTINGS_BYTES
from cmr.models import CMR, CMR2, PRESETS, LuceCMR, Model, per_condition
from cmr.models.conditions import Conditions

_NAME = (str, "a name in quotes")
_NAMES = (list, 'a list of names, such as ["a", "b"]')
_NUMBER = (int, "a whole number")
_TABLE = (dict, "a table: its name in square brackets, then one name = value a line")
_KEYS: dict[str, tuple[Any, str]] = {
    "model": _NAME,
    "loss": _NAME,
    "optimizer": _NAME,
    "free": _NAMES,
    "measures": _NAMES,
    "seed": _NUMBER,
    "budget": _NUMBER,
    "best_of": _NUMBER,
    "repeats": _NUMBER,
    "max_oscillation": (int | float, "a number, or inf"),
    "fixed": _TABLE,
    "bounds": _TABLE,
    "vary": _TABLE,
    "weights": _TABLE,
    "start": _TABLE,
}


def read_config(path: PathLike, data: RecallData) -> dict[str, Any]:
    """Read a fit's settings, to be used as ``cmr.fit(data=data, **read_config(path, data))``.

    Parameters
    ----------
    path : str or path
        A TOML file. `model` is "cmr", "luce", "cmr2" or a preset. The table `fixed` holds
        parameters at values, and `vary` maps a parameter to the field that it depends on. Write
        several fields as "a:b".
        `free`, `bounds`, `measures`, `weights`, `loss`, `repeats`, `optimizer`, `seed`, `start`,
        `budget`, `best_of` and `max_oscillation` are as in `fit`. Any other key is refused.
    data : RecallData
        Gives the levels of the fields named in `vary`.

    Returns
    -------
    dict
        Keywords of `fit`, with `model` among them.
    """
    return fit_arguments(read_settings(path), data)


def read_settings(path: PathLike) -> dict[str, Any]:
    """The file's keys and values, with each value's type checked."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {path}; check the path")
    if file.stat().st_size > MAX_SETTINGS_BYTES:
        raise InputError(f"{path} is too large to be a fit's settings; check the path")
    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8 ({error}); correct it") from None
    for key, value in settings.items():
        if key not in _KEYS:
            raise unknown(f"key in {path}:", key, _KEYS)
        kind, wording = _KEYS[key]
        if not isinstance(value, kind) or (
            isinstance(value, list) and not all(isinstance(each, str) for each in value)
        ):
            raise InputError(f"{key} in {path} is {value!r}; give {wording}")
        for name in _KEYS.keys() & value.keys() if isinstance(value, dict) else ():
            raise InputError(f"{name} in {path} is under [{key}]; move it above the first table")
    return settings


def named_model(name: str) -> Model:
    """The model called "cmr", "luce" or "cmr2", or one of the papers' presets."""
    models = {"cmr": CMR(), "luce": LuceCMR(), "cmr2": CMR2(), "cmr2_l13": CMR2.preset("L13")}
    models |= {each: CMR.preset(each) for each in PRESETS}
    key = name.casefold().replace("-", "_").replace(" ", "_")
    if key not in models:
        raise unknown("model", name, models)
    return models[key]


def hold(model: Model, values: Mapping[str, Any], data: RecallData) -> Model:
    """Hold parameters at `values`. Refuse a value for a condition that no list is in."""
    model = model.replace(**values).hold(*values)
    for name in values:
        if model.declaration(name).fields:
            Conditions(model, data.lists).require_reach(name)
    return model


def fit_arguments(settings: Mapping[str, Any], data: RecallData) -> dict[str, Any]:
    """Convert settings, as `read_settings` returns them, to keywords of `fit`."""
    arguments = {key: value for key, value in settings.items() if value != {}}
    fixed, vary = arguments.pop("fixed", {}), arguments.pop("vary", {})
    free = arguments.get("free")
    for name in fixed.keys() & {*(free or ()), *vary, *arguments.get("bounds", ())}:
        raise InputError(f"{name} is fixed, and also free, bounded or set to vary; choose one")
    model = hold(named_model(arguments.get("model", "cmr")), fixed, data)

    variants = []
    for name, field in vary.items():
        shared = model.value(name)
        if not isinstance(field, str):
            raise InputError(f'{name} varies by {field!r}; name a field, or two as "a:b"')
        new = [each for each in per_condition(name, field.split(":"), data) if each not in fixed]
        model = model.replace(**dict.fromkeys(new, shared))
        variants += new
    if free is not None:
        named = [name for name in free if name not in vary]
        arguments["free"] = list(dict.fromkeys([*named, *variants]))
    return arguments | {"model": model}
