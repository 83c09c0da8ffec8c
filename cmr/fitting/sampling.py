"""What the data are a sample of, which decides what standard errors are between."""

from dataclasses import dataclass

import numpy as np

from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.models import Model
from cmr.models.conditions import applies, at_levels, parse, variants

FEWEST_SUBJECTS = 8
"""The spread of fewer says too little, so their lists are the sample instead."""


@dataclass(frozen=True)
class Sampling:
    """The sampling error of a squared error's cells.

    Attributes
    ----------
    influence : (units, cells)
        E, such that EᵀE estimates their covariance. The cells of published curves follow the
        data's own units, with a row each.
    between : str
        What the units are: "subjects", "sessions" or "lists". With published curves "cells", or
        "residuals" if one has no standard errors.
    unknown : (cells,) bool
        The cells of curves that show no error, such as those of one list.
    sole_unit : (cells,) int
        The unit that all of a cell's lists belong to, or -1.
    """

    influence: Array
    between: str
    unknown: Array
    sole_unit: Array


def sampling_units(lists: StudyLists, *models: Model) -> tuple[Array, str]:
    """Each list's independent unit, numbered from 0, and what the units are.

    Subjects cannot show the error of a value that only one of them has.
    """
    is_personal = bool(models) and all(_has_personal_value(each, lists) for each in models)
    return (within_subjects if is_personal else widest_units)(lists, *models)


def widest_units(lists: StudyLists, *models: Model) -> tuple[Array, str]:
    """Subjects if there are enough, whatever the models' parameters differ by."""
    labels, codes = lists.subjects
    return (
        (codes, "subjects") if len(labels) >= FEWEST_SUBJECTS else within_subjects(lists, *models)
    )


def within_subjects(lists: StudyLists, *models: Model) -> tuple[Array, str]:
    """Lists, or sessions if any of the models runs them whole and there are enough."""
    if any(each.runs_sessions for each in models) and lists.sessions.max() + 1 >= FEWEST_SUBJECTS:
        return lists.sessions, "sessions"
    return np.arange(len(lists)), "lists"


def degrees_of_freedom(model: Model, lists: StudyLists, names: list[str]) -> list[int]:
    """For each parameter, one less than the units that bear on it, but at least 1."""
    units = sampling_units(lists, model)[0]
    return [max(1, _units_of(name, model, lists, units) - 1) for name in names]


def _has_personal_value(model: Model, lists: StudyLists) -> bool:
    by_condition = model.parameters.keys() - model.declarations.keys()
    names = by_condition | {parse(name).base for name in by_condition}
    return any(_units_of(name, model, lists, lists.subjects[1]) == 1 for name in names)


def _units_of(name: str, model: Model, lists: StudyLists, units: Array) -> int:
    """How many units have a list on which this parameter bears."""
    bears = applies(lists, name)
    for level in variants(model.parameters, name):
        bears = bears & ~at_levels(lists, level).all(axis=1)
    return int(np.count_nonzero(np.bincount(units[bears])))
