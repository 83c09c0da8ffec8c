"""The plan of a fit, in which every default that depends on the model or the data is chosen."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cmr.data import RecallData, StudyLists, as_data
from cmr.errors import InputError
from cmr.models.conditions import Conditions
from cmr.models.parameters import ANY, Parameter, Range
from cmr.notes import Note, listed

Free = str | Iterable[str] | Mapping[str, Any] | None
"""Names, or a mapping from each name to its bounds (None for its usual ones)."""

DEFAULT, PUBLISHED, FEATURES = "default", "published", "features"
KEYWORDS = (DEFAULT, PUBLISHED, FEATURES)
"""Words among the free names that stand for sets of parameters."""

NO_SIMILARITIES = "the data have no similarities"
_HOW_TO_EMBED = (
    "These data have words but no similarities. To fit semantic clustering, load them with "
    "vectors='embed' (--vectors embed), or give your own similarity or vectors."
)


class Plan:
    """What a fit of a model to some data starts from, frees and measures.

    A model class is the published model. The plan begins with its declared free parameters, and
    `Model.plan_fit` then adapts the plan to the data. It never overrides a value that the user
    gave, held or named, unless the data cannot be simulated with that value.

    Parameters
    ----------
    free : names, or a mapping from names to (low, high), optional
        "default" stands for the usual parameters, and "published" for those of the model's paper.
        "features" stands for those of the feature layer.
    bounds : mapping, optional
        Other search ranges for some of the free parameters.
    adapt : bool
        Whether the plan may change the model. A loss that is built by hand leaves the model alone.
    aims : collection of str
        The names of the measures, if the loss is "moments"; or else the name of the loss.

    Attributes
    ----------
    model : Model
        The model to start from.
    usual : list of str
        The declared parameters that are free unless they are held or have no effect.
    idle : dict
        The parameters that have no effect on these data, each with the reason.
    searches : dict
        For each parameter, the changes to its declared `Parameter`, such as another search range.
    measures : list of str
        What the "moments" loss fits for this model, beside the measures that every model has.
    start : dict
        Where the search starts, for parameters that should not start in the middle of their range.
    has_sources : bool
        Whether the model can tell sources apart, so that "moments" fits their measures.
    common : list of str
        The parameters that partial pooling fits once for all subjects, unless they are named.
    notes : list of Note
        What was changed or left out.
    """

    def __init__(
        self,
        model: Any,
        data: RecallData | StudyLists,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
        adapt: bool = False,
        aims: Collection[str] = (),
    ) -> None:
        self.data, self.asked, self.aims = as_data(data), free_mapping(free), aims
        self.lists = self.data.lists
        if DEFAULT in self.asked and PUBLISHED in self.asked:
            raise InputError(f"free has both {DEFAULT!r} and {PUBLISHED!r}; choose one")
        if not isinstance(bounds, Mapping | None):
            raise InputError("bounds takes a dict, such as {'noise': (0.1, 0.5)}")
        self.bounds = dict(bounds or {})
        self.named = _named(model, self.asked)
        self.adapts, self.departs = adapt, adapt and PUBLISHED not in self.asked
        self.frees_usual = DEFAULT in self.asked or PUBLISHED in self.asked
        self.model = with_names(model, self.named)
        self.usual = [name for name, declared in model.declarations.items() if declared.free]
        self.idle: dict[str, str] = {}
        self.searches: dict[str, dict[str, Any]] = {}
        self.measures: list[str] = []
        self.start: dict[str, float] = {}
        self.has_sources = True
        self.common: list[str] = []
        self.notes: list[Note] = []
        self.model.plan_fit(self)
        if adapt:
            self.model = self.model.transfer()
        if adapt and "semantic_scale" in model.declarations and self.lists.could_embed:
            self.notes.append(Note(_HOW_TO_EMBED))

    @property
    def extends(self) -> bool:
        """Whether the plan may free more than the paper does, and change the model's settings."""
        return self.departs and self.frees_usual

    @property
    def free(self) -> list[str]:
        """The names to fit."""
        if not self.frees_usual:
            return self.named
        conditions = Conditions(self.model, self.lists)
        usual = [name for name in (*self.usual, *conditions.varied) if self._is_free(name)]
        reaching = [name for name in usual if conditions.reach(name).any()]
        return list(dict.fromkeys([*reaching, *self.named]))

    @property
    def ranges(self) -> dict[str, Range]:
        """The search range of each free name."""
        bases = {name: self.model.declaration(name).name for name in self.free}
        pairs = (*self.asked.items(), *self.bounds.items())
        given = {name: pair for name, pair in pairs if pair is not None}
        for name in given.keys() - {*bases, *bases.values()}:
            self.model.declaration(name)
            raise InputError(f"{name} has bounds but is not free; name it in free, or drop them")
        if not bases:
            raise InputError("no parameter is free; name at least one in free")
        conditions, ranges = Conditions(self.model, self.lists), {}
        for name, base in bases.items():
            if name != base:
                conditions.check_fields(name)
                conditions.require_reach(name)
            # The plain parameter's bounds serve its levels, but not its slopes.
            inherited = None if self.model.declaration(name).slope else given.get(base)
            ranges[name] = self.range(name, given.get(name, inherited))
        return ranges

    def declaration(self, name: str) -> Parameter:
        """The declaration of any name, with the search range that suits the model and the data.

        The search range of a slope is set so that a typical value of the field moves the parameter
        by half of the parameter's range.
        """
        declared: Parameter = self.model.declaration(name)
        if not declared.slope:
            return replace(declared, **self.searches.get(declared.name, {}))
        low, high = self.range(declared.name)
        values = Conditions(self.model, self.lists).covariate(name)
        typical = np.sqrt(np.square(values).sum() / max(1, np.count_nonzero(values))) or 1
        steepest = min(float(f"{(high - low) / 2 / typical:.2g}"), ANY[1])
        return replace(declared, search=(-steepest, steepest))

    def range(self, name: str, given: Any = None) -> Range:
        """Check and return `given` as the search range of `name`, or return the default range."""
        declared = self.declaration(name)
        if declared.search is None:
            raise InputError(f"{name} is a setting, not a parameter to fit; set it on the model")
        return replace(declared, name=name).check_range(declared.search if given is None else given)

    # The rest is for `Model.plan_fit`.

    def chose(self, *bases: str) -> bool:
        """Whether the user gave, held or named any of these parameters, or a level of one."""
        names = (*self.model._chosen(), *self.bounds)
        return any(self.model.declaration(name).name in bases for name in names)

    def frees(self, bases: Collection[str]) -> bool:
        """Whether any of these parameters, or a level or slope of one, is free so far."""
        names = (n for n in self.model.parameters if self.model.declaration(n).name in bases)
        return any(n in self.named or (self.frees_usual and self._is_free(n)) for n in names)

    def is_active(self, base: str) -> bool:
        """Whether a parameter is free, or is other than 0 somewhere."""
        values = self.model.parameters.items()
        is_on = any(value for name, value in values if self.model.declaration(name).name == base)
        return is_on or self.frees([base])

    def leave_out(self, names: Iterable[str], why: str) -> None:
        """Hold parameters that the data cannot inform, at 0 unless the user chose a value."""
        names = [name for name in names if name in self.usual]
        self.usual = [name for name in self.usual if name not in names]
        bases = {self.model.declaration(name).name for name in self.named}
        if self.adapts and self.frees_usual and (names := [n for n in names if n not in bases]):
            self.model = self.model.replace(**{name: 0.0 for name in names if not self.chose(name)})
            self._note_held(names, why)

    def switch_off(self, name: str, why: str) -> None:
        """Set a parameter to 0 because the data cannot be simulated with its value."""
        self.model = self.model.replace(**{name: 0.0})
        self.usual = [each for each in self.usual if each != name]
        self._note_held([name], why)

    def depart(self, text: str, **values: Any) -> None:
        """Set values that differ from the paper's. `text` reports this, as in a methods section."""
        self.model = self.model.replace(**values)
        self.notes.append(Note(text, "departure", values))

    def also_free(self, names: Iterable[str], why: str) -> None:
        """Free parameters that the paper does not fit, unless the user has set or named them."""
        taken = {*self.idle, *self.model._chosen()}
        names = [name for name in names if name not in taken and not is_held(self.model, name)]
        if self.extends and names:
            self.model = with_names(self.model, names)
            self.usual += [name for name in names if name in self.model.declarations]
            text = f"{listed(names)} {'were' if names[1:] else 'was'} also fitted, {why}."
            self.notes.append(Note(text, "departure", names))

    def _is_free(self, name: str) -> bool:
        declared = self.model.declaration(name)
        is_usual = name in self.usual or bool(declared.fields)
        return is_usual and declared.name not in self.idle and not is_held(self.model, name)

    def _note_held(self, names: list[str], why: str) -> None:
        values = ", ".join(f"{name} = {self.model.value(name):g}" for name in names)
        self.notes.append(Note(f"Held {values}: {why}.", "held", names))


def free_mapping(free: Free) -> dict[str, Any]:
    """Convert `free` to a mapping from names to bounds, with None where no bounds are given."""
    if isinstance(free, Mapping):
        return dict(free)
    if free is None:
        return {DEFAULT: None}
    names = list(free) if isinstance(free, Iterable) and not isinstance(free, str) else [free]
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"free takes names, such as ['noise', 'leak'], not {name!r}")
        if names.count(name) > 1:
            raise InputError(f"{name} is named twice in free; name it once")
    return dict.fromkeys(names)


def _named(model: Any, asked: Iterable[str]) -> list[str]:
    """The parameters named in `asked`, with "features" expanded to the feature layer's names."""
    sets: dict[str, list[str]] = {DEFAULT: [], PUBLISHED: []}
    if model._feature_layer:
        sets[FEATURES] = [name for name in model._feature_layer if not is_held(model, name)]
    return list(dict.fromkeys(each for name in asked for each in sets.get(name, [name])))


def with_names(model: Any, names: Iterable[str]) -> Any:
    """A copy of the model with each of these names set explicitly to its current value."""
    return model.replace(**{name: model.value(name) for name in names})


def is_held(model: Any, name: str) -> bool:
    """Whether this name is held, or is a level or slope of a held parameter."""
    return name in model.held or model.declaration(name).name in model.held
