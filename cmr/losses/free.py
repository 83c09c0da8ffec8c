"""Which parameters are fitted, and within what bounds."""

from collections.abc import Iterable, Mapping
from typing import Any

from cmr.data import StudyLists
from cmr.errors import InputError
from cmr.models import Model
from cmr.models.parameters import Range, applies, covered, split_name

Free = str | Iterable[str] | Mapping[str, Any] | None
"""Names, or a mapping from each name to its bounds (None for its usual ones)."""

SOURCE_PARAMETERS = ("source_drift_rate", "shift_drift_rate", "source_learning_rate")


def uninformed(model: Model, lists: StudyLists) -> dict[str, str]:
    """The parameters that these lists say nothing about, each with the reason."""
    reasons = {}
    if lists.similarity is None:
        reasons["semantic_scale"] = "the data have no similarities"
    if not lists.mixed_sources.any():
        reasons |= dict.fromkeys(SOURCE_PARAMETERS, "no list has more than one source")
    return reasons


def default_free(model: Model, lists: StudyLists) -> list[str]:
    """The model's usual free parameters, less those that it holds or that can have no effect."""
    idle = {*model.held, *uninformed(model, lists)}
    idle.add("choice_sensitivity" if model.parameters.get("choice") == "softmax" else "temperature")
    usual = {name for name, declared in model.declarations.items() if declared.free}
    if lists.similarity is None:
        usual.add("shared_support")
    by_condition = [name for name in model.parameters if name not in model.declarations]
    idle |= {_base(name) for name in by_condition if covered(lists, by_condition, _base(name))}
    usual |= {name for name in by_condition if applies(lists, name).any()}
    return [name for name in model.parameters if name in usual - idle]


def free_bounds(
    model: Model, lists: StudyLists, free: Free, bounds: Mapping[str, Any] | None
) -> dict[str, Range]:
    """Each free parameter's bounds, checked, in the order in which a candidate lists them."""
    names = (
        default_free(model, lists) if free is None else [free] if isinstance(free, str) else [*free]
    )
    given = {**(free if isinstance(free, Mapping) else {}), **(bounds or {})}
    for name in [*names, *given]:
        base = model.declaration(name).name
        if base not in names and name not in names and name not in map(_base, names):
            raise InputError(f"{name} has bounds but is not free; name it in free, or drop them")
        if names.count(name) > 1:
            raise InputError(f"{name} is named twice in free; name it once")
        if not applies(lists, name).any():
            raise InputError(f"no list is in the condition of {name}; check the field's values")
    if not names:
        raise InputError("no parameter is free; name at least one in free")
    return {name: _bounds(model, name, given.get(name, given.get(_base(name)))) for name in names}


def _base(name: str) -> str:
    return split_name(name)[0]


def _bounds(model: Model, name: str, given: Any) -> Range:
    declared = model.declaration(name)
    if declared.search is None:
        raise InputError(f"{name} is a setting, not a parameter to fit; set it on the model")
    try:
        low, high = declared.search if given is None else given
    except (TypeError, ValueError):
        raise InputError(f"the bounds of {name} must be (low, high), not {given!r}") from None
    try:
        low, high = float(declared.check(low)), float(declared.check(high))
    except InputError as error:
        raise InputError(f"the bounds {given!r} are not valid: {error}") from None
    if low >= high:
        raise InputError(
            f"the bounds of {name} are {given!r}; give low < high, or fix it on the model"
        )
    return low, high
