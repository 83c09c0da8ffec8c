"""What the data are a sample of, which decides what standard errors are between."""

from dataclasses import dataclass

import numpy as np

from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.models import Model

FEWEST_SUBJECTS = 8
"""The spread of fewer says too little, so their lists are the sample instead."""


@dataclass(frozen=True)
class Sampling:
    """The sampling error of some values.

    Attributes
    ----------
    influence : (units, values)
        E, such that EᵀE estimates their covariance.
    between : str
        What the units are: "subjects", "sessions", "lists" or, for published curves, "cells".
    degrees_of_freedom : int or None
        None if they are unknown.
    """

    influence: Array
    between: str
    degrees_of_freedom: int | None


def sampling_units(lists: StudyLists, *models: Model) -> tuple[Array, str]:
    """Each list's independent unit, numbered from 0, and what the units are.

    Sessions stay whole if any of the models runs them so, unless they too are too few.
    """
    labels, codes = lists.subjects
    if len(labels) >= FEWEST_SUBJECTS:
        return codes, "subjects"
    if any(each.runs_sessions for each in models) and lists.sessions.max() + 1 >= FEWEST_SUBJECTS:
        return lists.sessions, "sessions"
    return np.arange(len(lists)), "lists"
