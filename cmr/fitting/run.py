"""`fit`: choose the loss, search, and rescore what the search found."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from cmr._progress import progress_bar
from cmr.data import RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.fitting import records
from cmr.fitting.checks import check_fit
from cmr.fitting.estimate import estimate
from cmr.fitting.gauss_newton import approach
from cmr.fitting.losses import Loss, make_loss
from cmr.fitting.objective import LossFunction
from cmr.fitting.optimizers import OPTIMIZERS, explaining_bad_options
from cmr.fitting.records import Checkpoint, data_and_model
from cmr.fitting.result import FitResult
from cmr.fitting.search import Log, Search
from cmr.fitting.space import MAX_OSCILLATION, StableRegion
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.targets import MeasureLike
from cmr.models import Model
from cmr.models.model import fitted_to
from cmr.models.plan import Free
from cmr.seeds import Seed, seed_number

Start = Literal["middle", "random"] | Model | Mapping[str, float] | ArrayLike


def fit(
    model: Model,
    data: RecallData | StudyLists,
    optimizer: str | None = None,
    seed: Seed = 0,
    *,
    loss: str | Loss | LossFunction | None = None,
    free: Free = None,
    bounds: Mapping[str, Any] | None = None,
    measures: MeasureLike | Iterable[MeasureLike] | None = None,
    weights: Mapping[str, float] | None = None,
    repeats: int | Literal["auto"] | None = None,
    start: Start | None = None,
    budget: int | None = None,
    best_of: int | None = None,
    options: Mapping[str, Any] | None = None,
    max_oscillation: float | None = MAX_OSCILLATION,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: records.PathLike | None = None,
) -> FitResult:
    """Fit a model's free parameters to data, with their standard errors.

    The model is first adapted to the data, and parameters and measures that the data cannot inform
    are left out. `result.notes` says what was done.

    Parameters
    ----------
    model : Model
        Gives the values of the parameters that are not free.
    data : RecallData or StudyLists
        `StudyLists` are enough if `measures` are published curves.
    optimizer : {"gauss_newton", "cma", "gp", "de"}, optional
        Damped Gauss-Newton steps from several starts (the usual default), CMA-ES,
        `skopt.gp_minimize`, or SciPy's differential evolution.
    seed : int, SeedSequence, Generator or None
        Gives the same fit on any number of threads. None draws a seed, which is recorded in
        ``result.search["seed"]``.
    loss : str, Loss or callable, optional
        "moments" (`CMR`'s default), "likelihood" (`LuceCMR`'s), "curves", "chi_square",
        "polyn2009", "spc" or "category_spc"; a ready loss, to apply to `model` and `data`; or your
        own function of (model, data), which returns a number or a term for each list.
    free : names, or a mapping from names to (low, high), optional
        By default the model's usual free parameters. "default" stands for that set. "published"
        fits the paper's model and parameters, with none of the `FitResult.departures`.
        "features" stands for the five parameters of the feature layer.
    bounds : mapping, optional
        Other search ranges for some of the free parameters.
    measures : sequence, optional
        What a squared error fits: names, labels, functions or published curves.
    weights : mapping, optional
        A factor on the squared errors of a measure, by its label or name.
    repeats : int or "auto", optional
        Simulations of each list in one evaluation. By default, enough for 1,000 lists.
    start : "middle", "random", a model, a mapping or (free,) values, optional
        Where the search starts. A parameter without a given value starts in the middle of its
        range, or at a typical value in a default fit of `CMR2`.
    budget : int, optional
        The most evaluations of the loss in one search. A search always runs at least one round.
    best_of : int, optional
        Searches to run, all but the first from random points. The best is kept. By default
        "cma" runs 3 for a loss that does not simulate, and the others run 1.
    options : mapping, optional
        Passed on to the optimizer's own package.
    max_oscillation : float or None
        The search keeps `Model.oscillation`, for the longest list, at or under this.
    threads : int, optional
        By default every core.
    progress : bool, optional
        Show a progress bar. By default a terminal or a notebook gets one, and a log file gets a
        line now and then.
    checkpoint : path, optional
        A file to save progress to. The same call resumes from it, with the same result.

    Examples
    --------
    >>> import cmr
    >>> truth = cmr.LuceCMR(encoding_drift_rate=0.6)
    >>> data = truth.simulate(StudyLists(list_length=10, n_lists=1000), seed=0)
    >>> result = fit(cmr.LuceCMR(), data, free=["encoding_drift_rate"])
    >>> round(result.parameters["encoding_drift_rate"], 1)
    0.6
    """
    import scipy.linalg  # noqa: F401  (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    began = time.perf_counter()
    loss = make_loss(
        model,
        data,
        loss,
        named=start if isinstance(start, Mapping) else (),
        free=free,
        bounds=bounds,
        measures=measures,
        weights=weights,
        repeats=repeats,
        threads=threads,
    )
    space, objective, data = loss.space, loss.objective, loss.data
    if optimizer is None:
        optimizer = objective.optimizer
    if not isinstance(optimizer, str) or optimizer not in OPTIMIZERS:
        raise unknown("optimizer", optimizer, OPTIMIZERS)
    method = OPTIMIZERS[optimizer]
    region = StableRegion(space, data.lists, max_oscillation)
    seed = seed_number(seed)
    # The start has a stream of its own, so that starting from the recorded point repeats the fit.
    start_rng, rng = np.random.default_rng(seed).spawn(2)
    start_values = _starting_values(loss, {} if start is None else start, start_rng)
    if best_of is None:
        best_of = method.searches(loss)
    if budget is None:
        budget = method.budget(loss)
    budget, best_of = whole_number("budget", budget, 4), whole_number("best_of", best_of, 1)
    options = _plain_options(options)

    settings = {
        "optimizer": optimizer,
        "seed": seed,
        "start": dict(zip(space.names, start_values.tolist(), strict=True)),
        "budget": budget,
        "best_of": best_of,
        "options": options,
        "max_oscillation": None if max_oscillation == np.inf else max_oscillation,
    }
    criterion = objective.to_dict()
    job: dict[str, Any] = data_and_model(space.model, data) | settings
    job |= {"loss": criterion, "bounds": list(space.ranges.items())}

    # A search usually converges well within its budget, so no time to the end is predicted.
    shown = f"Fitting: {{n:,}} evaluations, budget {budget * best_of:,} [{{elapsed}}{{postfix}}]"

    def report(evaluations: int, best: float) -> None:
        bar.set_postfix_str(f"loss {best:.5g}", refresh=False)
        bar.update(evaluations)

    # The optimizers' matrices are tiny: BLAS threads would only spin on the kernels' cores.
    with (
        Checkpoint(checkpoint, job) as saved,
        progress_bar(progress, bar_format=shown) as bar,
        threadpool_limits(1),
    ):
        log = Log(saved, report)
        search, point = Search(loss, region, log), space.to_unit(start_values)
        if objective.needs_reweighting and budget >= 20 * (len(space) + 3):
            # With few lists, a cell that is extreme by chance also seems precise. So a rough fit
            # comes first, and the χ² is then weighted by the errors that this fit predicts.
            # Its noise is fixed, so that every seed's search has the same loss.
            noise = np.random.default_rng(0)
            point = approach(search, point, budget // 3, noise)
            rough_fit = space.model_at(space.from_unit(point))
            reweighted = loss.with_objective(
                cast(SquaredError, objective).weighted_by(rough_fit, noise)
            )
            search = Search(reweighted, region, log)
        finalists, left = [], budget - log.evaluations
        for _ in range(best_of):
            with explaining_bad_options(options):
                finalists.append(method.run(search, point, left, rng, options))
            point, left = rng.random(len(point)), budget
        history = list(log.history)  # what `estimate` evaluates is no part of the search
        found = estimate(search, finalists, loss, budget, rng)

    fitted = fitted_to(space.model_at(space.from_unit(found.point)), data.lists, space.names)
    return FitResult(
        model=fitted,
        loss=found.loss,
        loss_error=found.loss_error,
        uncertainty=found.uncertainty,
        bounds=space.ranges,
        criterion=criterion,
        search=settings,
        data=job["data"],
        history=history,
        notes=[*loss.notes, *found.notes, *check_fit(fitted, loss, found.loss)],
        software=records.software(),
        seconds=time.perf_counter() - began,
        functions=objective.functions,
    )


def _plain_options(options: Any) -> dict[str, Any]:
    """The options as a saved fit will give them back."""
    try:
        return dict(json.loads(records.to_json({**(options or {})})))
    except (TypeError, ValueError):
        raise InputError(
            f"options is {options!r}; give a dict of finite numbers, text and lists, which the "
            "fit's record can hold"
        ) from None


def _starting_values(loss: Loss, start: Start, rng: np.random.Generator) -> Array:
    space = loss.space
    low, high = np.transpose(space.bounds)
    middle = (low + high) / 2
    if isinstance(start, str):
        if start not in ("middle", "random"):
            raise unknown("start", start, ["middle", "random"])
        return middle if start == "middle" else low + rng.uniform(0.1, 0.9, len(low)) * (high - low)
    if isinstance(start, Model):
        shared = [n for n in space.names if space.model.declaration(n).name in start.declarations]
        start = {name: float(start.value(name)) for name in shared}
    if isinstance(start, Mapping):
        for name in start.keys() - space.names:
            raise unknown("free parameter in start", name, space.names)
        usual = [loss.start.get(name, x) for name, x in zip(space.names, middle, strict=True)]
        pairs = zip(space.names, np.clip(usual, low, high), strict=True)
        start = [start.get(name, value) for name, value in pairs]
    values = arrays.numbers("start", arrays.copied("start", start)).astype(np.float64)
    arrays.require_shape("start", values, low.shape, f"one value for each of {space.names}")
    for name, value, bounds in zip(space.names, values, space.bounds, strict=True):
        if not bounds[0] <= value <= bounds[1]:
            raise InputError(f"{name} starts at {value}, outside its bounds {bounds}; move either")
    return values
