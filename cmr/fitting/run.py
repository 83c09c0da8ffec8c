"""`fit`: choose the loss, search, and rescore what the search found."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

import cmr
from cmr._progress import progress_bar
from cmr.data import RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.fitting import records
from cmr.fitting.checkpoint import Checkpoint
from cmr.fitting.objective import Objective, fresh_seed
from cmr.fitting.optimizers import OPTIMIZERS
from cmr.fitting.prepare import prepare_loss
from cmr.fitting.result import RESCORE_EFFORT, FitResult, model_record
from cmr.losses import Loss
from cmr.losses.free import Free
from cmr.losses.targets import Aim
from cmr.models import Model
from cmr.models.parameters import split_name

Start = Literal["middle", "random"] | Model | Mapping[str, float] | ArrayLike


def fit(
    model: Model,
    data: RecallData,
    optimizer: str = "cma",
    seed: int = 0,
    *,
    loss: str | Loss | None = None,
    free: Free = None,
    bounds: Mapping[str, Any] | None = None,
    measures: Aim | Iterable[Aim] | None = None,
    weights: Mapping[str, float] | None = None,
    repeats: int | Literal["auto"] | None = None,
    start: Start = "middle",
    budget: int | None = None,
    best_of: int | None = None,
    options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: records.PathLike | None = None,
) -> FitResult:
    """Fit a model's free parameters to data.

    Parameters and measures that the data cannot inform are left out; `result.notes` says which.

    Parameters
    ----------
    model : CMR or LuceCMR
        Gives the values of the parameters that are not free.
    data : RecallData
    optimizer : {"cma", "gp", "de"}
        CMA-ES, `skopt.gp_minimize`, or SciPy's differential evolution.
    seed : int
        Gives the same fit on any number of threads.
    loss : str or Loss, optional
        "curves" (`CMR`'s default), "likelihood" (`LuceCMR`'s), "chi_square", "spc" or
        "category_spc"; or a ready loss, which is then applied to `model` and `data`.
    free, bounds, measures, weights, repeats, threads
        As in `CurveLoss`.
    start : "middle", "random", a model, a mapping or (free,) values
        Where the search starts. Parameters that a mapping leaves out start in the middle.
    budget : int, optional
        The most evaluations of the loss in one search, though "cma" always runs one generation
        and "de" two.
    best_of : int, optional
        Searches to run, all but the first from random points. The best is kept. By default 3 for
        a likelihood under "cma", and otherwise 1.
    options : mapping, optional
        Passed on to the optimizer's own package.
    progress : bool, optional
        Show a progress bar. By default only in a terminal or a notebook.
    checkpoint : path, optional
        A file to save progress to. The same call resumes from it, with the same result.

    Examples
    --------
    >>> truth = cmr.LuceCMR(encoding_drift_rate=0.6)
    >>> data = truth.simulate(cmr.RecallData([[]] * 1000, list_length=10))
    >>> result = fit(cmr.LuceCMR(), data, free=["encoding_drift_rate"])
    >>> round(result.parameters["encoding_drift_rate"], 1)
    0.6
    """
    import scipy.linalg  # noqa: F401  (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    began = time.perf_counter()
    if not isinstance(optimizer, str) or optimizer not in OPTIMIZERS:
        raise unknown("optimizer", optimizer, OPTIMIZERS)
    chosen = OPTIMIZERS[optimizer]
    criterion = prepare_loss(
        model,
        data,
        loss,
        free=free,
        bounds=bounds,
        measures=measures,
        weights=weights,
        repeats=repeats,
        threads=threads,
    )
    # A separate stream, so that starting from the recorded point repeats the search.
    start_rng, rng = np.random.default_rng(whole_number("seed", seed, 0)).spawn(2)
    first = _starting_values(criterion, start, start_rng)
    if budget is None:
        budget = chosen.noisy_budget if criterion.is_noisy else chosen.exact_budget
    if best_of is None:
        best_of = 1 if criterion.is_noisy else chosen.exact_searches
    options = _plain_options(options)
    search = {
        "optimizer": optimizer,
        "seed": int(seed),
        "start": dict(zip(criterion.names, first.tolist(), strict=True)),
        "budget": whole_number("budget", budget, 4),
        "best_of": whole_number("best_of", best_of, 1),
        "options": options,
    }
    ranges = dict(zip(criterion.names, criterion.bounds, strict=True))
    source = {"fingerprint": data.fingerprint(), "lists": len(data)}
    job = {
        "cmr": cmr.__version__,
        "data": source,
        "model": model_record(criterion.model),
        "loss": criterion.to_dict(),
    }
    saved = Checkpoint(checkpoint, job | search | {"bounds": list(ranges.items())})

    def report(evaluations: int, best: float) -> None:
        bar.set_postfix_str(f"loss {best:.5g}", refresh=False)
        bar.update(evaluations)

    objective = Objective(criterion, saved, report)
    # The optimizers' matrices are tiny: BLAS threads would only spin on the kernels' cores.
    with (
        progress_bar(progress, total=budget * best_of, desc="Fitting", unit="") as bar,
        threadpool_limits(1),
    ):
        try:
            point = objective.point(first)
            finalists: list[Array] = []
            for _ in range(best_of):
                finalists.extend(chosen.search(objective, point, budget, rng, options))
                point = rng.random(len(point))
            if objective.is_flat:
                raise InputError(
                    "every candidate had the same loss, so nothing can be fitted; check that the "
                    "free parameters affect the measures, and that recall_period is in ms"
                )
            scores = objective.rescore(np.array(finalists), fresh_seed(rng), RESCORE_EFFORT / 2)
            best = finalists[scores.argmin()]
            # The winner of a noisy contest is also its luckiest entrant, so score it once more.
            value = objective.rescore(best[None], fresh_seed(rng), RESCORE_EFFORT)[0]
        finally:
            saved.save()

    fitted = criterion.model_at(objective.parameters(best))
    return FitResult(
        model=fitted.transfer(fitted.conditions(data.lists)),
        loss=float(value),
        bounds=ranges,
        criterion=criterion.to_dict(),
        search=search,
        data=source,
        history=objective.history,
        notes=[*criterion.notes, *_oscillation_note(fitted, data)],
        software=records.software(),
        seconds=time.perf_counter() - began,
        functions=[each for each in getattr(criterion, "measures", ()) if each.function],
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
    low, high = np.transpose(loss.bounds)
    middle = (low + high) / 2
    if isinstance(start, str):
        if start not in ("middle", "random"):
            raise unknown("start", start, ["middle", "random"])
        return middle if start == "middle" else low + rng.uniform(0.1, 0.9, len(low)) * (high - low)
    if isinstance(start, Model):
        known = {name: start.parameters.get(split_name(name)[0]) for name in loss.names}
        known |= {name: start.parameters[name] for name in start.parameters.keys() & loss.names}
        start = {name: float(value) for name, value in known.items() if value is not None}
    if isinstance(start, Mapping):
        for name in start.keys() - loss.names:
            raise unknown("free parameter in start", name, loss.names)
        start = [start.get(name, value) for name, value in zip(loss.names, middle, strict=True)]
    values = arrays.numbers("start", arrays.copied("start", start)).astype(np.float64)
    arrays.require_shape("start", values, low.shape, f"one value for each of {loss.names}")
    for name, value, bounds in zip(loss.names, values, loss.bounds, strict=True):
        if not bounds[0] <= value <= bounds[1]:
            raise InputError(f"{name} starts at {value}, outside its bounds {bounds}; move either")
    return values


def _oscillation_note(model: Model, data: RecallData) -> list[str]:
    if not isinstance(model, cmr.CMR):
        return []
    index = model.oscillation(data.lists.width)
    verdict = (
        "above 2, so total activity oscillates from step to step and the fit depends strongly on dt"
        if index > 2
        else "below the 2 at which total activity oscillates from step to step"
    )
    return [f"The oscillation index, dt/τ·(κ + λ(n − 1)), is {index:.2f}: {verdict}."]
