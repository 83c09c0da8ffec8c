"""What a squared error divides each cell's error by. None means that a curve shows no errors."""

import numpy as np

from cmr.analysis import Curve, Tally, measure
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.fitting.sampling import widest_units, within_subjects
from cmr.models import Model

ERROR_FLOOR = 0.25
"""No standard error counts as smaller than this share of its measure's median one."""

PRIOR_UNITS = 10


def has_spread(errors: Array, observed: Curve) -> bool:
    """Whether any of a curve's errors is more than the rounding of equal values' mean."""
    return bool((np.abs(errors) > 1e-12 * np.nan_to_num(np.abs(observed.mean)).max()).any())


def largest_value(observed: Curve) -> Array:
    """1 for proportions. Times and counts would swamp them, so those take their largest value."""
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
    """Standard errors as if `PRIOR_UNITS` more units had shown the measure's typical variance."""
    is_one_subjects = len(np.unique(data.lists.subjects[1][tally.selected])) == 1
    units, between = (within_subjects if is_one_subjects else widest_units)(data.lists, model)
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
