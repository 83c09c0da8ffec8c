"""The table of a fit's parameters, with their errors and warnings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmr.data import StudyLists
from cmr.fitting import FitResult
from cmr.fitting.space import bound_reached
from cmr.fitting.uncertainty import OPEN_SHARE
from cmr.models import Model
from cmr.models.conditions import Conditions
from cmr.models.parameters import Value
from cmr.report.page import Block, Bullets, Cell, Flag, Place, Section, Symbol, Table, Text
from cmr.report.wording import as_precise, listed, number, with_error

_PAPER_FORMULAS = {"noise": "η·√(dt/τ)", "time_constant": "dt/τ"}
_STRONG_CORRELATION = 0.8
_MOST_PAIRS = 5


@dataclass(frozen=True)
class Row:
    """One parameter, as text. A row without a name restates the row above in the paper's units."""

    symbol: str
    name: str
    value: str
    default: str
    meaning: str
    interval: str = ""
    status: str = ""
    place: Place | None = None


def on_bounds(result: FitResult) -> dict[str, str]:
    """The free parameters that sit on a bound, each with "lower" or "upper"."""
    found = {
        name: bound_reached(float(result.model.value(name) or 0), bounds)
        for name, bounds in result.bounds.items()
    }
    return {name: bound for name, bound in found.items() if bound}


def defaults_heading(model: Model) -> str:
    return model.defaults_name or "Default"


def parameter_rows(result: FitResult, lists: StudyLists) -> Iterator[Row]:
    """The parameters that are free, held, changed or among the published ones."""
    model, bound = result.model, on_bounds(result)
    has_errors = result.uncertainty is not None
    intervals, left_open = (result.intervals(), result.open) if has_errors else ({}, [])
    errors = result.standard_errors if has_errors else {}
    for name, value in _in_use(model, lists).items():
        declared = model.declaration(name)
        expected = name in result.bounds or name in model.held
        is_published = bool(model.defaults_name) and declared.free
        if not (declared.search and (expected or is_published or value != declared.default)):
            continue
        text, interval, status, place = number(value), "", "fixed", None
        if name in result.bounds:
            status = f"{bound[name]} bound" if name in bound else ""
            # On a bound the error is one-sided, which only the interval can show.
            text = (
                "open"
                if name in left_open
                else with_error(value, None if status else errors.get(name))
            )
            low, high = result.bounds[name]
            ends = intervals.get(name, ())
            interval = " to ".join(as_precise(end, errors[name]) for end in ends)
            marks = np.array([value, *(ends or (value, value))], dtype=float)
            shares = (marks - low) / (high - low)
            place = Place(f"{low:g}", f"{high:g}", *shares.tolist())
        default = number(declared.default)
        yield Row(declared.symbol, name, text, default, declared.meaning, interval, status, place)
        if form := _paper_form(model, name):
            tau_is_open = any(model.declaration(each).name == "time_constant" for each in left_open)
            text = "open" if name in left_open or tau_is_open else number(form[0])
            meaning = "The same, as the paper prints it"
            yield Row(_PAPER_FORMULAS[declared.name], "", text, number(form[1]), meaning)


def _in_use(model: Model, lists: StudyLists) -> dict[str, Value]:
    """List each parameter, followed by its values by condition.

    The plain value is omitted if the conditions cover every list.
    """
    values: dict[str, Value] = {}
    conditions = Conditions(model, lists)
    for base in model.declarations:
        own = [name for name, each in conditions.varied.items() if each.name == base]
        names = [base, *own] if conditions.reach(base).any() else own
        values |= {name: model.parameters[name] for name in names}
    return values


def _paper_form(model: Model, name: str) -> tuple[float, float] | None:
    """The value and the default in the units that the paper prints, where those differ."""
    base = model.declaration(name).name
    if (
        base not in _PAPER_FORMULAS
        or base not in model.paper_units
        or model.declaration(name).slope
    ):
        return None
    condition, values = name.removeprefix(base), model.parameters
    if any(model.declaration(each).name == "time_constant" != each for each in values) and (
        f"time_constant{condition}" not in values or not condition
    ):
        return None  # no one τ goes with it
    own = {each: values.get(each + condition, values[each]) for each in _PAPER_FORMULAS}
    return model.replace(**own).paper_units[base], type(model)().paper_units[base]


def parameters_section(result: FitResult, lists: StudyLists) -> Section:
    """The fitted values with their errors, beside the model's defaults."""
    shown = list(parameter_rows(result, lists))
    rows: list[list[Cell]] = [
        [
            Symbol(row.symbol),
            row.name,
            Flag(row.value) if row.value == "open" else row.value,
            row.interval,
            row.default,
            row.place or row.status,
            Flag(row.status) if row.place and row.status else "",
            row.meaning,
        ]
        for row in shown
    ]
    default = defaults_heading(result.model)
    header = ["", "Parameter", "Fitted ± SE", "90% interval", default]
    header += ["Search range", "", "Meaning"]
    blocks: list[Block] = [Table(rows, header, numeric=(2, 3, 4)), *map(Text, _cautions(result))]
    rest = [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in _in_use(result.model, lists).items()
        if name not in {row.name for row in shown} and value is not None
    ]
    if result.uncertainty is None:
        method = "This fit has no standard errors; fit the data again for them."
    elif result.uncertainty.between in ("cells", "residuals"):
        method = "The notes below say how standard errors were found without the raw data."
    else:
        method = f"Standard errors and intervals are between {result.uncertainty.between}."
    if result.model.defaults_name:
        method += (
            f" {default} holds the values of the model's paper; a parameter that the paper lacks "
            "has the value that switches it off."
        )
    fixed = f" Also fixed: {', '.join(rest)}." if rest else ""
    departures = Bullets(result.departures, "Departures from the published model")
    return Section("Parameters", [*blocks, Text(method + fixed, "aside"), departures])


def _cautions(result: FitResult) -> Iterator[str]:
    if bound := on_bounds(result):
        yield (
            f"On a bound: {listed(bound)}. The best value may lie outside the search range, and "
            "an interval that touches a bound is unreliable."
        )
    if result.uncertainty is None:
        return
    if result.open:
        yield (
            f"Open: {listed(result.open)}. The interval spans more than {OPEN_SHARE:.0%} of the "
            "search range, on the scale searched, so these data do not determine a value."
        )
    errors = np.sqrt(result.covariance.diagonal())
    correlations = np.triu(result.covariance / np.outer(errors, errors).clip(1e-300), 1)
    strong = np.argwhere(np.abs(correlations) >= _STRONG_CORRELATION).tolist()
    strong.sort(key=lambda pair: -abs(correlations[*pair]))
    pairs = [
        f"{result.free[a]} with {result.free[b]} ({number(correlations[a, b], 2)})"
        for a, b in strong[:_MOST_PAIRS]
    ]
    if pairs:
        yield f"Some estimates trade off. The strongest correlations: {'; '.join(pairs)}."
