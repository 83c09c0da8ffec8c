"""The section on a fit's parameters."""

from cmr.data import StudyLists
from cmr.fitting import FitResult
from cmr.fitting.space import bound_reached
from cmr.models import CMR, Model
from cmr.models.accumulator import TABLE_1
from cmr.models.conditions import covered, parse
from cmr.models.parameters import Value
from cmr.report.page import Block, Cell, Flag, Place, Section, Symbol, Table, Text
from cmr.report.wording import listed, number


def share_of_range(result: FitResult, name: str) -> float:
    low, high = result.bounds[name]
    return (float(result.parameters[name]) - low) / (high - low)


def on_bounds(result: FitResult) -> dict[str, str]:
    """The free parameters that sit on a bound, each with "lower" or "upper"."""
    found = {
        name: bound_reached(float(result.parameters[name]), bounds)
        for name, bounds in result.bounds.items()
    }
    return {name: bound for name, bound in found.items() if bound}


def reference_name(model: Model) -> str:
    """What the model's default values are called."""
    return "Table 1" if isinstance(model, CMR) else "Default"


def value_rows(result: FitResult, lists: StudyLists) -> list[tuple[str, str, str]]:
    """(name, value, default) for parameters that are free, held, changed or in Table 1."""
    model, rows = result.model, []
    expected = {*result.free, *model.held, *(TABLE_1 if isinstance(model, CMR) else ())}
    for name, value in _in_use(model, lists).items():
        declared = model.declaration(name)
        if declared.search and (name in expected or value != declared.default):
            rows.append((name, number(value), number(declared.default)))
    return rows


def _in_use(model: Model, lists: StudyLists) -> dict[str, Value]:
    """Each parameter followed by its conditions' values, and left out if those cover every list."""
    values: dict[str, Value] = {}
    for base in model.declarations:
        variants = [name for name in model.parameters if name.startswith(f"{base}[")]
        plain = [] if covered(lists, variants, base) else [base]
        values |= {name: model.parameters[name] for name in plain + variants}
    return values


def paper_forms(model: Model) -> dict[str, tuple[str, str, str]]:
    """(formula, value, Table 1's) for the two parameters that the paper prints in other units."""
    if not isinstance(model, CMR):
        return {}
    formulas = {"noise": "η·√(dt/τ)", "time_constant": "dt/τ"}
    names = {name: parse(name).base for name in model.parameters}
    forms = {}
    for name, base in names.items():
        if base not in formulas or parse(name).slope:
            continue
        condition = name.removeprefix(base)
        if any(each.startswith("time_constant[") for each in names) and (
            f"time_constant{condition}" not in names or not condition
        ):
            continue  # no one τ goes with it
        own = {
            each: model.parameters.get(each + condition, model.parameters[each])
            for each in formulas
        }
        value = model.replace(**own).paper_units[base]
        forms[name] = (formulas[base], number(value), number(CMR().paper_units[base]))
    return forms


def parameters_section(result: FitResult, lists: StudyLists) -> Section:
    """The fitted values beside Table 1, or beside `LuceCMR`'s defaults."""
    model, bound, shown = result.model, on_bounds(result), value_rows(result, lists)
    rows: list[list[Cell]] = []
    for name, fitted, default in shown:
        declared = model.declaration(name)
        place: str | Place = "fixed"
        if name in result.bounds:
            low, high = result.bounds[name]
            place = Place(f"{low:g}", f"{high:g}", share_of_range(result, name))
        flag = Flag(f"{bound[name]} bound") if name in bound else ""
        rows.append([Symbol(declared.symbol), name, fitted, default, place, flag, declared.meaning])
        if name in paper_forms(model):
            formula, *forms = paper_forms(model)[name]
            rows.append([Symbol(formula), "", *forms, "", "", "The same, as the paper prints it"])
    header = ["Symbol", "Parameter", "Fitted", reference_name(model), "Search range", "", "Meaning"]
    blocks: list[Block] = [Table(rows, header, numeric=(2, 3))]
    if bound:
        blocks.append(
            Text(
                f"On a bound: {listed(bound)}. The best value may lie outside the search range, or "
                "the data may not determine it."
            )
        )
    names = {name for name, _, _ in shown}
    rest = [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in _in_use(model, lists).items()
        if name not in names
    ]
    blocks.append(
        Text(
            "Quite different values can fit about equally well, so one fit does not show how "
            f"closely the data determine them. Also fixed: {', '.join(rest)}.",
            "aside",
        )
    )
    return Section("Parameters", blocks)
