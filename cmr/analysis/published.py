"""Check published figures against the shape and range of their measure."""

from typing import Any

import numpy as np

from cmr.analysis.curve import Curve
from cmr.analysis.description import Measure, measure
from cmr.data import RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.limits import MAX_LIST_LENGTH


def published_curve(what: Measure | str, mean: Any, sem: Any, n: Any, x: Any) -> Curve:
    """See `Curve.from_summary`."""
    described = measure(what)
    mean = _numbers("mean", mean)
    sem = _like(mean, "sem", np.nan if sem is None else sem)
    n = _like(mean, "n", 0 if n is None else n)
    arrays.refuse("sem", sem, sem < 0, "a standard error cannot be negative")
    n = arrays.integers("n", n, 0, 2**53, np.int64, "give the number of subjects")
    if described.function is not None:
        return Curve(described, mean, sem, n)
    if described.unit is None:
        arrays.refuse("mean", mean, (mean < 0) | (mean > 1), "give proportions, from 0 to 1")
    n_points = mean.shape[-1] if mean.ndim else 1
    points, series = _axes(described, n_points, x)
    if described.xlabel == "Lag" and points is not None and n_points == len(points) - 1:
        mean, sem, n = (
            np.insert(values, n_points // 2, gap, axis=-1)
            for values, gap in ((mean, np.nan), (sem, np.nan), (n, 0))
        )
    shape = tuple(len(axis) for axis in (series, points) if axis is not None)
    if not shape and mean.size == 1:
        mean, sem, n = (values.reshape(()) for values in (mean, sem, n))
    arrays.require_shape("mean", mean, shape, f"one value per cell of {described.label}")
    return Curve(described, mean, sem, n, points, series)


def _axes(described: Measure, n_points: int, x: Any) -> tuple[Array | None, Any]:
    """The x and series that the measure has when it has so many points, if it can."""
    if described.name == "semantic_crp" and dict(described.options)["edges"] is None:
        if x is None:
            raise InputError("a published semantic_crp needs its bins; give the measure edges")
        return _numbers("x", x).ravel(), None
    # Prepare it for one stand-in list, in which every item is a train of its own.
    length = n_points + {"irt": 1, "stop_probability": -1}.get(described.name, 0)
    length = min(max(length, 1), MAX_LIST_LENGTH)
    items = np.arange(length)[None]
    stand_in = RecallData([[0]], presented=items, source=items, similarity=np.eye(length))
    overrides = {"relabel": False, "field": "source"}
    options = {key: overrides.get(key, value) for key, value in described.options}
    plan = described.definition.plan(stand_in.lists, np.ones(1, dtype=bool), **options)
    if x is not None and plan.x is not None and not np.array_equal(x, plan.x):
        raise InputError(
            f"x is {x}, but {described.label} has {plan.x}; give every point, with NaN for gaps"
        )
    return plan.x, plan.series


def _numbers(name: str, values: Any) -> Array:
    array = arrays.numbers(name, arrays.copied(name, values)).astype(np.float64)
    arrays.refuse(name, array, np.isinf(array), "give a finite number, or NaN where undefined")
    return array


def _like(mean: Array, name: str, values: Any) -> Array:
    array = _numbers(name, values)
    if array.ndim:
        arrays.require_shape(name, array, mean.shape, "one value, or one per value of mean")
    return np.broadcast_to(array, mean.shape)
