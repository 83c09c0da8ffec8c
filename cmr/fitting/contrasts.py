"""Differences between a fit's values, each with a t test on its own degrees of freedom."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmr.errors import InputError, unknown
from cmr.fitting import printing
from cmr.fitting.space import bound_reached
from cmr.fitting.uncertainty import FEWEST_SUBJECTS, upper_share
from cmr.models.conditions import Conditions
from cmr.notes import Note, listed, of_kind

FEWEST_IN_GROUP = FEWEST_SUBJECTS // 2


@dataclass(frozen=True, repr=False)
class Contrast:
    """A fitted value minus another value or a number, in the parameter's own units.

    Attributes
    ----------
    label : str
        Such as "noise[group=old] − noise".
    estimate, se : float
    degrees_of_freedom : float
        Satterthwaite's degrees of freedom. Infinite if the standard errors are taken as known.
    level : float
        The confidence of the interval.
    interval : (float, float)
    p : float
        Two-sided, for a difference of 0.
    on_bound, is_open : bool
        Whether either value is on a bound of its search range, or is open. The test does not hold
        in either case.
    """

    label: str
    estimate: float
    se: float
    degrees_of_freedom: float
    level: float
    interval: tuple[float, float]
    p: float
    on_bound: bool
    is_open: bool

    @property
    def caution(self) -> str:
        """Why the test is unreliable, or "" if it holds."""
        why = "on a bound" if self.on_bound else "open" if self.is_open else ""
        return why and f"unreliable: a value is {why}"

    def __repr__(self) -> str:
        return (
            f"{self.label} = {printing.plus_minus(self.estimate, self.se)}, "
            f"{100 * self.level:g}% interval {printing.span(*self.interval)}, "
            f"t({self.degrees_of_freedom:.1f}) = {self.estimate / self.se:.2f}, p = {self.p:.2g}"
            + (self.caution and f" ({self.caution})")
        )


def contrast(result: Any, name: str, other: str | float, level: float) -> Contrast:
    """Compute the contrast for `FitResult.contrast`."""
    from scipy.special import stdtr, stdtrit

    if isinstance(other, bool) or not (
        isinstance(other, str) or (isinstance(other, Real) and math.isfinite(other))
    ):
        raise InputError(f"compare {name} with a parameter's name or a number, not {other!r}")
    estimate = _value(result, name) - (_value(result, other) if isinstance(other, str) else other)
    if name == other:
        raise InputError(f"both sides of the contrast are {name}; name two values")
    weights = np.array([(each == name) - (each == other) for each in result.free])
    rows = np.flatnonzero(weights).tolist()
    fitted = [result.free[row] for row in rows]
    if not fitted:
        raise InputError(f"{name} was not fitted, so it has no error; name it in free")
    se = math.sqrt(weights @ result.covariance @ weights)
    _require_subjects(result, fitted)
    freedom = result.uncertainty.freedom_between(rows[0], rows[-1])
    reach = se * float(stdtrit(freedom, upper_share(level)))
    return Contrast(
        label_of(name, other),
        float(estimate),
        se,
        freedom,
        level,
        (float(estimate - reach), float(estimate + reach)),
        float(2 * stdtr(freedom, -abs(estimate) / se)),
        any(bound_reached(result.model.value(each), result.bounds[each]) for each in fitted),
        not set(result.open).isdisjoint(fitted),
    )


def label_of(name: str, other: str | float) -> str:
    if isinstance(other, str):
        return f"{name} − {other}"
    return f"{name} {'−' if other > 0 else '+'} {abs(other):g}" if other else name


def _value(result: Any, name: str) -> float:
    model = result.model
    if not isinstance(name, str) or name not in model.parameters:
        raise unknown("parameter of this fit", name, model.parameters)
    if not model.declaration(name).search:
        raise InputError(f"{name} is a setting, so it has no contrast")
    if _is_unused(model, name):
        raise InputError(
            f"every list took {name} from its condition, so the plain value means nothing; "
            f"name one of {', '.join(_levels(model, name))}"
        )
    return float(model.value(name))


def _is_unused(model: Any, base: str) -> bool:
    return bool(model.fitted_under) and base in model.fitted_under.only_by_condition


def _levels(model: Any, base: str) -> list[str]:
    declared = {name: model.declaration(name) for name in model.parameters}
    return [
        n for n, each in declared.items() if each.name == base and each.levels and not each.slope
    ]


def _require_subjects(result: Any, names: list[str]) -> None:
    for note in of_kind(result.notes, "few_subjects"):
        for name in (name for name in names if name in note.names):
            raise InputError(
                f"too few subjects inform {name} to tell a difference between groups from one "
                f"between people; each group needs {FEWEST_IN_GROUP} or more, and the fit "
                f"{FEWEST_SUBJECTS}"
            )
    errors = result.uncertainty
    is_earlier = errors.degrees_of_freedom and not errors.pairwise_freedom
    by_condition = any(result.model.declaration(name).fields for name in names)
    if is_earlier and by_condition and errors.between in ("lists", "sessions"):
        raise InputError(
            f"this fit's errors are between {errors.between}, and its release did not record "
            "whether its conditions are groups of subjects; fit again"
        )


def usual_pairs(result: Any) -> Iterator[tuple[str, str | float]]:
    """Pair each fitted slope with 0, and each level with the plain value or the first level."""
    model = result.model
    for name in model.parameters:
        declared = model.declaration(name)
        if declared.slope and name in result.free:
            yield name, 0.0
        elif declared.levels and not declared.slope:
            base = declared.name
            other = _levels(model, base)[0] if _is_unused(model, base) else base
            if name != other and (name in result.free or (other != base and other in result.free)):
                yield name, other


def few_subjects(conditions: Conditions, free: list[str], between: str) -> list[Note]:
    """A note that names any free parameters whose group has too few subjects for a contrast.

    Per-subject parameters are exempt, because comparing two subjects claims nothing about others.
    """
    subject, names = conditions.lists.subjects[1], []
    by_group = {
        name: each.name
        for name, each in conditions.varied.items()
        if conditions.is_between_subjects(name) and "subject" not in each.fields
    }
    for name in free if between in ("subjects", "sessions", "lists") else ():
        is_small = len(np.unique(subject[conditions.reach(name)])) < FEWEST_IN_GROUP
        is_of_group = name in (*by_group, *by_group.values())
        if (is_of_group and is_small) or (name in by_group and between != "subjects"):
            names.append(name)
    if not names:
        return []
    text = f"Too few subjects inform {listed(names)} for a contrast between groups."
    return [Note(text, "few_subjects", names)]
