"""The observed curves that a squared error aims at: which they are, and how they are weighted."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmr.analysis import DEFAULT_MEASURES, Curve, Measure, Tally, measure
from cmr.analysis.agreement import ERROR_FLOOR
from cmr.data import RecallData, StudyLists, arrays, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting.objective import require_recalls
from cmr.fitting.uncertainty import Units, widest_units
from cmr.limits import MAX_MAGNITUDE
from cmr.models import Model
from cmr.models.conditions import Conditions, levels, varies_within_subjects
from cmr.models.plan import Plan
from cmr.notes import Note

MeasureLike = str | Measure | Curve | Callable[..., Any]
"""Anything that `cmr.analysis.measure` takes, or a ready curve such as a published one."""

_NO_ERRORS = "χ² needs standard errors, and it has none above 0, as when it never varies"


@dataclass(frozen=True, eq=False)
class Target:
    """One curve to fit."""

    observed: Curve
    tally: Tally
    """Computes the same measure on simulated data."""
    asked: Measure | Curve
    """The curve or measure that the user asked for. A measure gives a target per list length."""
    weight: float
    scale: Array
    """What each cell's error is divided by."""

    @property
    def is_given(self) -> bool:
        return isinstance(self.asked, Curve)


Scaling = Callable[[Curve, Tally | None], Array | None]
"""Gives `Target.scale` for a curve and the tally that counted it, or None if it has no errors."""


def as_measures(measures: MeasureLike | Iterable[MeasureLike]) -> list[Measure | Curve]:
    several = isinstance(measures, Iterable) and not isinstance(measures, str)
    given: list[Any] = [*measures] if several else [measures]  # type: ignore[misc]
    return [each if isinstance(each, Curve) else measure(each) for each in given]


def measure_of(asked: Measure | Curve) -> Measure:
    return asked.measure if isinstance(asked, Curve) else asked


def by_length(asked: Measure | Curve, lists: StudyLists) -> list[Measure]:
    """Split a measure by list length, since a curve pooled over lengths would mean nothing.

    Published curves, a user's functions and differences between lengths are not split.
    """
    if isinstance(asked, Curve) or asked.function is not None:
        return [measure_of(asked)]
    if any("list_length" in dict(term.where) for term in asked.terms):
        return [asked]
    lengths = np.unique(lists.list_length[lists.where(dict(asked.where))]).tolist()
    if len(lengths) < 2:
        return [asked]
    return [measure(asked, where={"list_length": length}) for length in lengths]


def default_measures(data: RecallData | StudyLists) -> list[Measure]:
    """The five main measures, for each list length."""
    lists = study_lists_of(data)
    return [each for asked in DEFAULT_MEASURES for each in by_length(asked, lists)]


def find_targets(
    measures: list[Measure | Curve],
    data: RecallData,
    weights: Mapping[str, float],
    scaling: Scaling,
    drop_uninformed: bool,
) -> tuple[list[Target], list[str]]:
    """The targets, and a note on each measure that was left out."""
    targets: list[Target] = []
    notes: list[str] = []
    lacks_errors = False
    for asked in measures:
        if not isinstance(asked, Curve):
            require_recalls(data)
        parts = by_length(asked, data.lists)
        found = {each: _target(each, asked, data, weights, scaling) for each in parts}
        reasons = {each.label: why for each, why in found.items() if isinstance(why, str)}
        lacks_errors |= _NO_ERRORS in reasons.values()
        if len(reasons) == len(parts):
            label, why = measure_of(asked).label, next(iter(reasons.values()))
            if not drop_uninformed or isinstance(asked, Curve):
                raise InputError(f"{label} cannot be fitted: {why}")
            reasons = {label: why}
        notes += [
            Note(f"Left out {label}: {why}.", "left_out", [label]) for label, why in reasons.items()
        ]
        targets += [each for each in found.values() if isinstance(each, Target)]
    _check(targets, notes, lacks_errors)
    return targets, notes


def check_weights(weights: Any, measures: list[Measure | Curve], lists: StudyLists) -> None:
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must map measures to numbers, as {{'spc': 2}}, not {weights!r}")
    known = weight_names(measures, lists) if weights else set()
    for name, weight in weights.items():
        if name not in known:
            raise unknown("measure in weights", name, sorted(known))
        if not (isinstance(weight, Real) and 0 <= float(weight) <= MAX_MAGNITUDE):
            raise InputError(f"the weight of {name} is {weight!r}; give a number of 0 or more")


def weight_names(measures: list[Measure | Curve], lists: StudyLists) -> set[str]:
    """The labels and names under which these measures can be given weights."""
    every = [each for asked in measures for each in (measure_of(asked), *by_length(asked, lists))]
    return {name for each in every for name in (each.label, each.name)}


def _target(
    each: Measure,
    asked: Measure | Curve,
    data: RecallData,
    weights: Mapping[str, float],
    scaling: Scaling,
) -> Target | str:
    """The target, or why there is none."""
    if not isinstance(asked, Curve) and (reason := each.why_not(data)):
        return reason
    names = (each.label, measure_of(asked).label, each.name)
    if not isinstance(asked, Curve):
        # Simulations, other data and the fit's record must all keep the knots of these data.
        each, asked = each.settled(data), asked.settled(data)
    tally = each.prepare(data.lists)
    observed = _given(asked, tally, data) if isinstance(asked, Curve) else tally.curve(data)
    scale = scaling(observed, None if isinstance(asked, Curve) else tally)
    if scale is None:
        return _NO_ERRORS
    weight = next((weights[name] for name in names if name in weights), 1)
    return Target(observed, tally, asked, float(weight), scale)


def _given(curve: Curve, tally: Tally, data: RecallData) -> Curve:
    label = curve.measure.label
    if tally.lacking:
        raise InputError(f"these lists cannot be fitted to {label}: {tally.lacking}")
    # A given curve of times needs none in the data.
    timed = RecallData.from_checked(data.lists, data.recalls, np.zeros(data.recalls.shape))
    shape = np.shape(tally.curve(timed).mean)
    if np.shape(curve.mean) != shape:
        raise InputError(
            f"the target {label} has shape {np.shape(curve.mean)} but these lists give "
            f"{shape}; fit it on lists of the design that it came from"
        )
    return curve


def _check(targets: list[Target], notes: list[str], lacks_errors: bool) -> None:
    labels = [target.observed.measure.label for target in targets]
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(
                f"two measures are called {label}; give each once, and name a function with "
                "cmr.analysis.measure(function, name=...)"
            )
    if not any(np.isfinite(target.observed.mean).any() for target in targets):
        if lacks_errors:
            raise InputError(
                "there is nothing to fit: χ² needs standard errors, but each curve comes from one "
                "list, from one list a subject, or from lists that were all recalled alike. Give "
                "more lists of each length, or use loss='curves' or a likelihood"
            )
        raise InputError(
            " ".join(["there is nothing to fit; give a measure that is defined.", *notes])
        )
    if not any(target.weight for target in targets):
        raise InputError("every weight is 0, which leaves nothing to fit; raise one")


@dataclass(frozen=True)
class Sampling:
    """The sampling error of all the targets' cells, concatenated.

    Attributes
    ----------
    influence : (units, cells)
        E, such that EᵀE estimates the covariance of the cells that were counted from the data.
    shares : (units, cells)
        Each unit's share of the data behind a counted cell.
    published : (cells,)
        The standard errors that came with given curves, and otherwise 0.
    is_rough : (cells,) bool
        The cells of curves without standard errors. Their noise is estimated from their misfit.
    """

    influence: Array
    shares: Array
    published: Array
    is_rough: Array


def sampling_error(targets: list[Target], data: RecallData, units: Units) -> Sampling:
    """The sampling error of every cell, over these units of the data."""
    parts = []
    for target in targets:
        n_cells, present = len(target.scale), np.zeros(units.size)
        influence, errors = np.zeros((units.size, n_cells)), None
        if target.is_given:
            errors = observed_errors(target.observed)
            is_rough = errors is None
        else:
            influence = target.tally.influence(data, units.of_list)
            is_rough = not has_spread(influence, target.observed)
            present[units.of_list[target.tally.selected]] = 1
            # A curve that one unit has to itself shows that unit's error as its misfit.
            present *= not is_rough or present.sum() == 1 < units.size
        shares = np.outer(present / max(1, present.sum()), np.ones(n_cells))
        published = np.zeros(n_cells) if errors is None else errors
        parts.append((influence, shares, published, np.full(n_cells, is_rough)))
    return Sampling(*map(np.hstack, zip(*parts, strict=True)))


PRIOR_UNITS = 10

_FEWEST_TO_WEIGHT = 8
"""With fewer subjects than this, weights use the variance between lists, which is less noisy."""


def has_spread(errors: Array, observed: Curve) -> bool:
    """Whether any of a curve's standard errors is larger than rounding error."""
    return bool((np.abs(errors) > 1e-12 * np.nan_to_num(np.abs(observed.mean)).max()).any())


def largest_value(observed: Curve) -> Array:
    """A curve's scale: 1 for proportions, and the largest value for times and counts."""
    mean = np.ravel(observed.mean)
    largest = np.nanmax(np.abs(mean), initial=0) or 1
    return np.full(mean.shape, largest if observed.measure.unit else 1.0)


def observed_errors(observed: Curve) -> Array | None:
    """The curve's own standard errors, with a floor: a cell is often 0 for everyone."""
    sem = np.ravel(observed.sem)
    if not has_spread(sem, observed):
        return None
    typical = np.median(sem[sem > 0])
    return np.where(np.isnan(sem), typical, np.maximum(sem, ERROR_FLOOR * typical))


def smoothed_errors(observed: Curve, tally: Tally, data: RecallData, model: Model) -> Array | None:
    """Standard errors with each cell's variance shrunk toward the measure's mean variance.

    The mean variance has the weight of `PRIOR_UNITS` sampling units.
    """
    is_one_subjects = len(np.unique(data.lists.subjects[1][tally.selected])) == 1
    units, between = widest_units(
        data.lists, _FEWEST_TO_WEIGHT, not is_one_subjects, model.runs_sessions
    )
    influence = tally.influence(data, units)
    if not has_spread(influence, observed):
        return None
    squares = np.nansum(np.square(influence), axis=0)
    if observed.measure.function is not None:
        n = np.full(squares.shape, units.max() + 1)
    else:
        counted = observed if between == "subjects" else _pooled(observed, data)
        n = np.clip(np.ravel(counted.n), 1, units.max() + 1)
    return _smoothed(squares, n)


def smoothed_published_errors(observed: Curve) -> Array | None:
    """`smoothed_errors` for a given curve, if it says how many subjects each value rests on."""
    sem, n = np.ravel(observed.sem), np.ravel(observed.n)
    is_known = (n == 1) | ((n > 1) & ~np.isnan(sem))
    if not has_spread(sem, observed) or not is_known[~np.isnan(np.ravel(observed.mean))].all():
        return observed_errors(observed)
    return _smoothed(np.nan_to_num(sem) ** 2, n.clip(1))


def _smoothed(squares: Array, n: Array) -> Array:
    freedom, variances = n - 1, squares * n
    typical = (variances * freedom).sum() / max(freedom.sum(), 1) or variances.max()
    return np.sqrt((freedom * variances + PRIOR_UNITS * typical) / (freedom + PRIOR_UNITS) / n)


def simulated_errors(observed: Curve, errors: Array, simulated: RecallData, repeats: int) -> Array:
    """The standard errors that a model predicts, scaled up to the overall size of `errors`."""
    sem = np.ravel(_pooled(observed, simulated).sem) * np.sqrt(repeats)
    known = ~np.isnan(sem) & ~np.isnan(np.ravel(observed.mean))
    if not sem[known].any():
        return errors
    sem = np.maximum(sem, ERROR_FLOOR * np.sqrt(np.mean(sem[known] ** 2)))
    # Subjects who differ add to what the model predicts.
    excess = np.linalg.norm(errors[known]) / np.linalg.norm(sem[known])
    return np.where(known, sem * max(1, excess), errors)


def _pooled(observed: Curve, data: RecallData) -> Curve:
    return measure(observed.measure, pooled=True)(data)


FEWEST_LISTS = 10
"""A cell of the design with fewer lists than this is too small to measure."""

IN_EACH_CELL = ("spc", "pfr", "lag_crp", "temporal_factor", "recall_count")
_OF_SOURCES = ("source_factor", "source_baseline", "train_crp")
OF_TIMES = ("first_recall_time", "irt[max_output=10]")
_MOST_IN_SMALL_CELLS = 0.2
_SLOPE_BINS = 5


def design_cells(lists: StudyLists, fields: Iterable[str] = ()) -> list[dict[str, Any]]:
    """Split lists by some per-list fields, and by whether their sources are mixed.

    Lists of each length are measured apart in any case, so length is not among the conditions. If
    a fifth of the lists fall in cells of under ten, splits are dropped, starting with the last.

    Returns
    -------
    list of dict
        Each cell's conditions, as `where` takes them. One empty dict if there is no split.
    """
    names = [name for name in dict.fromkeys([*fields, "mixed_sources"]) if name != "list_length"]
    encoded = {name: arrays.encode(name, lists.field(name)) for name in names}
    names = [name for name in names if len(encoded[name][0]) > 1]
    while names:
        codes = np.column_stack([encoded[name][1] for name in names])
        sizes = np.unique(np.c_[codes, lists.list_length], axis=0, return_counts=True)[1]
        if sizes[sizes < FEWEST_LISTS].sum() <= _MOST_IN_SMALL_CELLS * len(lists):
            labels = [encoded[name][0].tolist() for name in names]
            return [
                {name: each[code] for name, each, code in zip(names, labels, cell, strict=True)}
                for cell in np.unique(codes, axis=0)
            ]
        names.pop()
    return [{}]


def moment_measures(models: Model | Iterable[Model], data: RecallData) -> list[Measure]:
    """The measures that ``loss="moments"`` fits.

    Parameters
    ----------
    models : Model, or several that are to be compared
        The design is split by every field on which any model's parameters depend. Times are
        measured only if every model simulates times.
    """
    models, lists = [models] if isinstance(models, Model) else list(models), data.lists
    conditions = [Conditions(model, lists) for model in models]
    varied = [name for each in conditions for name in each.varied.values()]
    fields = [field for name in varied for field, _ in name.levels]
    cells = design_cells(lists, [field for field in fields if lists.field(field).ndim == 1])
    # Lists cannot be split by what differs between their items, or by a number.
    bins = {field: len(levels(lists, field)[0]) for field in fields if lists.field(field).ndim == 2}
    bins |= {name.slope: _SLOPE_BINS for name in varied if name.slope}
    names: list[str] = []
    plans = [Plan(model, data) for model in models]
    if lists.mixed_sources.any() and any(plan.has_sources for plan in plans):
        names += _OF_SOURCES
    if lists.similarity is not None:
        names.append("semantic_factor")
    if data.times is not None and all(model.has_times for model in models):
        names += OF_TIMES
    names += [name for name in plans[0].measures if all(name in each.measures for each in plans)]
    by_cell = [measure(name, where=cell) for cell in cells for name in IN_EACH_CELL]
    by_field = [measure("recall_by_field", field=field, bins=bins[field]) for field in bins]
    contrasts = dict.fromkeys(each for own in conditions for each in _paired_contrasts(own))
    return [*by_cell, *map(measure, names), *by_field, *contrasts]


def _paired_contrasts(conditions: Conditions) -> Iterator[Measure]:
    """A `recall_gain` measure for each level or slope whose field varies within subjects.

    The cells of each level have between-subject errors, which are much larger. Without the gains,
    a fit would use an effect's parameter to reduce other misfit, and could get its sign wrong.
    """
    lists, varied = conditions.lists, conditions.varied.values()
    named: list[tuple[str, str | None]] = [(each.slope, None) for each in varied if each.slope]
    named += [pair for each in varied for pair in each.levels]
    for field, level in dict.fromkeys(named):
        every: list[str] = [] if level is None else levels(lists, field)[0]
        # If every level has a value, the first one's gain follows from the others'.
        is_implied = [level] == every[:1] and all((field, each) in named for each in every)
        if field != "list_length" and varies_within_subjects(lists, field) and not is_implied:
            yield measure("recall_gain", field=field, level=level)
