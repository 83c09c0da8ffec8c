"""Parameter recovery: simulate from known values, and fit them back."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.models import Model
from cmr.studies.plan import Plan, brief_record, design_model, refuse_start, reusable
from cmr.studies.runner import MAX_TASKS, Runner, Study, derived_seed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Recovery(Study):
    """What `recover` found."""

    plan: Plan

    def to_frame(self) -> "pd.DataFrame":
        """A row per simulated experiment and parameter: sample, parameter, truth, recovered."""
        import pandas as pd

        rows = [
            (task + 1, name, each["truth"][name], value)
            for task, each in self.outcome.results.items()
            for name, value in each["values"].items()
        ]
        return pd.DataFrame(rows, columns=["sample", "parameter", "truth", "recovered"])

    def summary(self) -> "pd.DataFrame":
        """A row per parameter: the correlation of recovered with true, the bias, and the RMSE."""
        import pandas as pd

        rows = []
        for name, own in self.to_frame().groupby("parameter", sort=False):
            errors = own["recovered"] - own["truth"]
            correlation = own[["truth", "recovered"]].corr().iloc[0, 1]
            rows.append((name, correlation, errors.mean(), np.sqrt((errors**2).mean())))
        return pd.DataFrame(rows, columns=["parameter", "correlation", "bias", "rmse"])

    def tables(self) -> dict[str, "pd.DataFrame"]:
        return {"recovery": self.to_frame(), "summary": self.summary()}

    def _remarks(self) -> list[str]:
        return self.plan.loss.notes


def recover(
    model: Model,
    data: RecallData,
    samples: int = 30,
    seed: int = 0,
    *,
    spread: float = 0.25,
    truths: Any = None,
    **options: Any,
) -> Recovery:
    """Simulate experiments from known parameters, and fit each from a random start.

    Parameters
    ----------
    model : CMR or LuceCMR
        The true values are drawn around its own.
    data : RecallData
        The design. Each experiment recalls these lists once; their own recalls are ignored.
    samples : int
        Experiments.
    seed : int
    spread : float
        How far true values lie from the model's, at most, as a share of each search range. They
        stay inside that range, so 1 covers all of it.
    truths : DataFrame, or what makes one, optional
        True values instead of drawn ones: a row per experiment and a column per free parameter.
        A parameter with no column keeps the model's value.
    **options
        Those of `cmr.fit` but `start`, and of `Runner`.

    Examples
    --------
    >>> import cmr
    >>> lists, name = RecallData([[]] * 2000, list_length=8), "encoding_drift_rate"
    >>> found = recover(cmr.LuceCMR(), lists, truths={name: [0.4, 0.8]}, free=[name], jobs=1)
    >>> found.to_frame()["recovered"].round(1).tolist()
    [0.4, 0.8]
    """
    runner, options = Runner.take(options), reusable(options)
    refuse_start(options)
    example = design_model(model, data, options).simulate(data, seed=seed, threads=runner.threads)
    plan = Plan.of(model, example, options)
    values = _drawn(plan, samples, spread, seed) if truths is None else _given(plan, truths)
    settings = plan.settings() | {"study": "recovery", "truths": values, "seed": seed}
    names = [f"experiment {number + 1}" for number in range(len(values))]
    return Recovery(runner.run(partial(_recover, plan, values, seed), names, settings), plan)


def _drawn(plan: Plan, samples: int, spread: float, seed: int) -> Array:
    from scipy.stats import qmc

    samples = whole_number("samples", samples, 1, MAX_TASKS)
    if not (isinstance(spread, Real) and 0 <= spread <= 1):
        raise InputError(f"spread must be from 0 to 1, not {spread!r}")
    low, high = np.transpose(plan.loss.bounds)
    centre, reach = np.clip(plan.loss.x, low, high), spread * (high - low)
    low, high = np.maximum(centre - reach, low), np.minimum(centre + reach, high)
    points = qmc.LatinHypercube(len(low), rng=derived_seed(seed, "truths")).random(samples)
    return low + points * (high - low)


def _given(plan: Plan, truths: Any) -> Array:
    import pandas as pd

    try:
        table = pd.DataFrame(truths).astype(float)
    except (TypeError, ValueError):
        table = pd.DataFrame()
    if table.empty:
        raise InputError("truths must be a table of numbers, such as {'noise': [0.2, 0.3]}")
    values = np.tile(plan.loss.x, (len(table), 1))
    for name in table:
        if name not in plan.bounds:
            raise unknown("free parameter in truths", name, plan.bounds)
        values[:, plan.loss.names.index(name)] = table[name]
    for (name, (low, high)), column in zip(plan.bounds.items(), values.T, strict=True):
        for value in column[~((low <= column) & (column <= high))]:
            raise InputError(f"a true {name} is {value}, outside {low} to {high}; move either")
    return values


def _recover(plan: Plan, truths: Array, seed: int, task: int, threads: int) -> dict[str, Any]:
    truth = plan.loss.model_at(truths[task])
    data = truth.simulate(plan.data, seed=derived_seed(seed, "experiment", task), threads=threads)
    result = plan.refit(data, derived_seed(seed, "refit", task), threads)
    return brief_record(result) | {"truth": dict(zip(result.free, truths[task], strict=True))}
