"""Check a finished fit by simulating its model and comparing the result with the data."""

import math

import numpy as np

from cmr.analysis import Curve, Measure, measure
from cmr.analysis.agreement import MISSES_NAMED, Comparison, deviations, misses
from cmr.data import RecallData, StudyLists
from cmr.errors import InputError
from cmr.fitting.fields import condition_fields, missing_values, pooled_effects
from cmr.fitting.losses import Loss
from cmr.fitting.objective import Objective
from cmr.fitting.search import RESCORE_EFFORT
from cmr.fitting.squared_error import AUTO_LISTS
from cmr.fitting.targets import IN_EACH_CELL, OF_TIMES, by_length, design_cells, moment_measures
from cmr.limits import MAX_SIMULATED_ITEMS
from cmr.models import Model
from cmr.notes import Note

POOR_FIT = 4
"""The χ² per cell above which a fit is poor: a typical miss of two standard errors."""

_DESIGN_FIELDS = ("list_type", "condition")


def check_fit(model: Model, loss: Loss, value: float) -> list[str]:
    """Notes on where a fitted model misses the data. `value` is the fit's loss."""
    objective, data = loss.objective, loss.data
    most = max(1, MAX_SIMULATED_ITEMS // (len(data) * data.lists.width))
    repeats = min(max(RESCORE_EFFORT // 2, math.ceil(AUTO_LISTS / len(data))), most)
    notes: list[str] = [*missing_values(model, data.lists)]
    try:
        simulated = model.simulate(data, repeats, seed=1, threads=objective.threads)
        comparisons = _compared(objective, simulated.with_repeats_apart(), repeats)
    except InputError as error:
        return [*notes, unchecked(error)]
    largest = misses(comparisons, beyond_chance=True)[:MISSES_NAMED]
    return [
        *notes,
        *pooled_effects(model, loss, simulated),
        *_misfit(objective, value, comparisons),
        *(Note(each.text, "miss", [each.label]) for each in largest),
    ]


def unchecked(error: InputError) -> str:
    return f"The model cannot be set beside the measures: {error}."


def _compared(objective: Objective, simulated: RecallData, repeats: int) -> list[Comparison]:
    comparisons, has_recalls = [], objective.data.recalls.any()
    for each in observed_curves(objective):
        if simulated.times is not None or not each.measure.needs_times:
            is_target = each.measure in objective.measures
            # A published curve need not rest on as many lists as these.
            own = repeats if has_recalls and each.by_subject is not None else 0
            comparisons.append(Comparison(each, each.measure(simulated), None, is_target, own))
    return comparisons


def _misfit(objective: Objective, value: float, comparisons: list[Comparison]) -> list[Note]:
    """A note if χ² is far too large. If the loss is not a χ², the measures' χ² is used."""
    what, expected = "χ²", objective.expected
    if expected is None:
        aims = [each for each in comparisons if each.is_target or not objective.measures]
        sizes = np.concatenate([[], *(deviations(each).ravel() for each in aims)])
        what = f"χ² of the {'fitted' if objective.measures else 'main'} measures"
        value, expected = np.nansum(sizes**2), float(np.isfinite(sizes).sum())
    if value <= POOR_FIT * expected:
        return []
    text = (
        f"The model does not describe these data: {what} is {value:,.0f}, where a true model gives "
        f"about {expected:,.0f}. The estimates are its closest approach, so see where it misses "
        "before you interpret them."
    )
    return [Note(text, "misfit")]


def observed_curves(objective: Objective) -> list[Curve]:
    """The observed curves of the fitted measures, followed by any other main measures."""
    data, lists = objective.data, objective.data.lists
    if not data.recalls.any():
        return objective.observed
    main = moment_measures(objective.model, data)
    if cells := dict.fromkeys(each.where for each in main if each.where):
        main += [measure("spacing_curve", where=dict(cell)) for cell in cells]
    else:
        main = [*measures_by_cell(lists), *(m for m in main if m.name not in IN_EACH_CELL)]
    main += map(measure, OF_TIMES)
    shown = {(each.name, each.where) for each in objective.measures}
    return objective.observed + [
        each(data)
        for whole in dict.fromkeys(main)
        for each in by_length(whole, lists)
        if (each.name, each.where) not in shown and not each.why_not(data)
    ]


def measures_by_cell(lists: StudyLists) -> list[Measure]:
    """The main measures for each cell of the design, not yet split by list length.

    The cells are mixed and single-source lists. If that gives no split, the lists are split by the
    field `list_type` or `condition`.
    """
    cells = design_cells(lists)
    if cells == [{}]:
        usable = [name for name in condition_fields(lists) if lists.field(name).ndim == 1]
        cells = design_cells(lists, [name for name in _DESIGN_FIELDS if name in usable])
    names = [*IN_EACH_CELL, *["spacing_curve"] * bool(lists.has_repeated_words.any())]
    return [measure(name, where=cell) for cell in cells for name in names]
