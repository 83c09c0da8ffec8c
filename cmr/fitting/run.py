"""`fit`: choose the loss, search, and rescore what the search found."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cmr._progress import progress_bar
from cmr.data import RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.fitting import records
from cmr.fitting.checkpoint import Checkpoint
from cmr.fitting.losses import Loss, make_loss
from cmr.fitting.optimizers import OPTIMIZERS
from cmr.fitting.result import RESCORE_EFFORT, FitResult, model_record
from cmr.fitting.search import Search
from cmr.fitting.space import Free, ParameterSpace
from cmr.fitting.targets import MeasureLike
from cmr.fitting.user_code import user_code
from cmr.models import Model
from cmr.seeds import Seed, seed_number

Start = Literal["middle", "random"] | Model | Mapping[str, float] | ArrayLike


def fit(
    model: Model,
    data: RecallData | StudyLists,
    optimizer: str = "cma",
    seed: Seed = 0,
    *,
    loss: str | Loss | None = None,
    free: Free = None,
    bounds: Mapping[str, Any] | None = None,
    measures: MeasureLike | Iterable[MeasureLike] | None = None,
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
    seed : int, SeedSequence or Generator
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
    >>> import cmr
    >>> truth = cmr.LuceCMR(encoding_drift_rate=0.6)
    >>> data = truth.simulate(StudyLists(list_length=10, n_lists=1000))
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
    loss = make_loss(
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
    space, objective, data = loss.space, loss.objective, loss.data
    # A separate stream, so that starting from the recorded point repeats the search.
    seed = seed_number(seed)
    start_rng, rng = np.random.default_rng(seed).spawn(2)
    first = _starting_values(space, start, start_rng)
    if budget is None:
        budget = chosen.noisy_budget if objective.is_noisy else chosen.exact_budget
    if best_of is None:
        best_of = 1 if objective.is_noisy else chosen.exact_searches
    options = _plain_options(options)
    settings = {
        "optimizer": optimizer,
        "seed": seed,
        "start": dict(zip(space.names, first.tolist(), strict=True)),
        "budget": whole_number("budget", budget, 4),
        "best_of": whole_number("best_of", best_of, 1),
        "options": options,
    }
    source, criterion = {"fingerprint": data.fingerprint(), "lists": len(data)}, objective.to_dict()
    job = {
        "data": source,
        "model": model_record(space.model),
        "loss": criterion,
        "bounds": list(space.ranges.items()),
    }

    def report(evaluations: int, best: float) -> None:
        bar.set_postfix_str(f"loss {best:.5g}", refresh=False)
        bar.update(evaluations)

    if checkpoint is not None:
        job |= user_code(loss, lambda: [loss(loss.x)])
    saved = Checkpoint(checkpoint, job | settings)
    search = Search(loss, saved, report)
    # The optimizers' matrices are tiny: BLAS threads would only spin on the kernels' cores.
    with (
        saved,
        progress_bar(progress, total=budget * best_of, desc="Fitting", unit="") as bar,
        threadpool_limits(1),
    ):
        point = space.to_unit(first)
        finalists: list[Array] = []
        for _ in range(best_of):
            finalists.extend(chosen.run(search, point, budget, rng, options))
            point = rng.random(len(point))
        if search.is_flat:
            raise InputError(
                "every candidate had the same loss, so nothing can be fitted; check that the "
                "free parameters affect the measures, and that recall_period is in ms"
            )
        scores = search.rescore(np.array(finalists), seed_number(rng), RESCORE_EFFORT / 2)
        best = finalists[scores.argmin()]
        # The winner of a noisy contest is also its luckiest entrant, so score it once more.
        value = search.rescore(best[None], seed_number(rng), RESCORE_EFFORT)[0]

    fitted = space.model_at(space.from_unit(best))
    return FitResult(
        model=fitted.fitted_to(data.lists),
        loss=float(value),
        bounds=space.ranges,
        criterion=criterion,
        search=settings,
        data=source,
        history=search.history,
        notes=[*loss.notes, *_oscillation_note(fitted, data)],
        software=records.software(),
        seconds=time.perf_counter() - began,
        functions=[each for each in objective.measures if each.function],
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


def _starting_values(space: ParameterSpace, start: Start, rng: np.random.Generator) -> Array:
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
        start = [start.get(name, value) for name, value in zip(space.names, middle, strict=True)]
    values = arrays.numbers("start", arrays.copied("start", start)).astype(np.float64)
    arrays.require_shape("start", values, low.shape, f"one value for each of {space.names}")
    for name, value, bounds in zip(space.names, values, space.bounds, strict=True):
        if not bounds[0] <= value <= bounds[1]:
            raise InputError(f"{name} starts at {value}, outside its bounds {bounds}; move either")
    return values


def _oscillation_note(model: Model, data: RecallData) -> list[str]:
    index = model.oscillation(data.lists.width)
    if not index:
        return []
    verdict = (
        "above 2, so total activity oscillates from step to step and the fit depends strongly on dt"
        if index > 2
        else "below the 2 at which total activity oscillates from step to step"
    )
    return [f"The oscillation index, dt/τ·(κ + λ(n − 1)), is {index:.2f}: {verdict}."]
