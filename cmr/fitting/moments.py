"""The measures of the "moments" loss: all that the data inform, for each cell of the design."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cmr.analysis import Measure, measure
from cmr.data import RecallData, StudyLists, arrays
from cmr.models import Model
from cmr.models.conditions import levels, parse

FEWEST_LISTS = 10
"""A cell with fewer is too small to measure."""

IN_EACH_CELL = ("spc", "pfr", "lag_crp", "temporal_factor", "recall_count")
_OF_SOURCES = ("source_factor", "source_baseline", "train_crp")
OF_TIMES = ("first_recall_time", "irt[max_output=10]")
_MOST_IN_SMALL_CELLS = 0.2
_SLOPE_BINS = 5


def design_cells(lists: StudyLists, fields: Iterable[str] = ()) -> list[dict[str, Any]]:
    """Split lists by some per-list fields, and by whether their sources are mixed.

    Lists of each length are measured apart in any case, so length is not among the conditions. A
    split is dropped, the last first, while it leaves a fifth of the lists in cells of under ten.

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
        The design is split by every field that a parameter of any of them differs by. Times are
        measured if all of them give times.
    """
    models, lists = [models] if isinstance(models, Model) else list(models), data.lists
    varied = [parse(name) for model in models for name in model.parameters]
    fields = [field for name in varied for field, _ in name.levels]
    cells = design_cells(lists, [field for field in fields if lists.field(field).ndim == 1])
    # Lists cannot be split by what differs between their items, or by a number.
    bins = {field: len(levels(lists, field)[0]) for field in fields if lists.field(field).ndim == 2}
    bins |= {name.slope: _SLOPE_BINS for name in varied if name.slope}
    names: list[str] = []
    if lists.mixed_sources.any():
        names += _OF_SOURCES
    if lists.similarity is not None:
        names.append("semantic_factor")
    if data.times is not None and all(model.has_times for model in models):
        names += OF_TIMES
    names += [name for name in models[0].moments if all(name in m.moments for m in models)]
    by_cell = [measure(name, where=cell) for cell in cells for name in IN_EACH_CELL]
    by_field = [measure("recall_by_field", field=field, bins=bins[field]) for field in bins]
    return [*by_cell, *map(measure, names), *by_field]
