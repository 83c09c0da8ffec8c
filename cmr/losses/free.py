"""Which parameters are fitted, and within what bounds."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from cmr.data import StudyLists
from cmr.errors import InputError
from cmr.models import Model
from cmr.models.parameters import Range, applies, covered, split_name

Free = str | Iterable[str] | Mapping[str, Any] | None
"""Names, or a mapping from each name to its bounds (None for its usual ones)."""

SOURCE_PARAMETERS = ("source_drift_rate", "shift_drift_rate", "source_learning_rate")


def uninformed(lists: StudyLists) -> dict[str, str]:
    """The parameters of effects that these lists do not have, each with the reason."""
    reasons = {}
    if lists.similarity is None:
        reasons["semantic_scale"] = "the data have no similarities"
    if not lists.mixed_sources.any():
        reasons |= dict.fromkeys(SOURCE_PARAMETERS, "no list has more than one source")
    return reasons


def idle(model: Model, lists: StudyLists, free: Iterable[str]) -> dict[str, str]:
    """The parameters that have no effect at all while `free` vary, each with the reason."""
    reasons = uninformed(lists)
    reasons.pop("source_learning_rate", None)  # it still adds support, to every item alike
    softmax = model.parameters.get("choice") == "softmax"
    reasons["choice_sensitivity" if softmax else "temperature"] = "it belongs to the other rule"
    active = [*free, *(name for name, value in model.parameters.items() if value)]
    if "source_learning_rate" not in map(_base, active):
        reasons.setdefault("source_drift_rate", "source_learning_rate is 0")
    return reasons


def not_held(names: Iterable[str], held: Set[str]) -> list[str]:
    return [name for name in names if name not in held and _base(name) not in held]


def default_free(model: Model, lists: StudyLists) -> list[str]:
    """The model's usual free parameters, less those that it holds or the lists cannot inform."""
    by_condition = [name for name in model.parameters if name not in model.declarations]
    usual = [
        name
        for name, declared in model.declarations.items()
        if declared.free or (name == "shared_support" and lists.similarity is None)
        if not covered(lists, by_condition, name)
    ]
    usual += [name for name in by_condition if applies(lists, name).any()]
    usual = not_held(usual, model.held | uninformed(lists).keys())
    return not_held(usual, idle(model, lists, usual).keys())


def free_bounds(
    model: Model, lists: StudyLists, free: Free, bounds: Mapping[str, Any] | None
) -> dict[str, Range]:
    """Each free parameter's bounds, checked, in the order in which a candidate lists them."""
    if not isinstance(free, Iterable | None) or not isinstance(bounds, Mapping | None):
        raise InputError("free takes names, and bounds a dict such as {'noise': (0.1, 0.5)}")
    names = (
        default_free(model, lists) if free is None else [free] if isinstance(free, str) else [*free]
    )
    given = {**(free if isinstance(free, Mapping) else {}), **(bounds or {})}
    for name in [*names, *given]:
        model.declaration(name)
        if name not in names and name not in map(_base, names):
            raise InputError(f"{name} has bounds but is not free; name it in free, or drop them")
        if names.count(name) > 1:
            raise InputError(f"{name} is named twice in free; name it once")
        if not applies(lists, name).any():
            raise InputError(f"no list is in the condition of {name}; check the field's values")
    if not names:
        raise InputError("no parameter is free; name at least one in free")
    return {name: _bounds(model, name, _given(given, name)) for name in names}


def _given(bounds: Mapping[str, Any], name: str) -> Any:
    return bounds.get(_base(name)) if bounds.get(name) is None else bounds[name]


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
