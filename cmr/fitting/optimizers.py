"""The optimizers. Each searches the unit cube from a start, and returns its finalists."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import signature
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting import bhhh, gauss_newton
from cmr.fitting.losses import Loss
from cmr.fitting.search import LEAST_EFFORT, Finalists, Search
from cmr.seeds import seed_number

Options = dict[str, Any]

FINALISTS = 8
_MOST_MODELLED = 120


def damped_gauss_newton(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Finalists:
    """See `cmr.fitting.gauss_newton` for a squared error, and `cmr.fitting.bhhh` otherwise."""
    for name in options:
        raise InputError(
            f"gauss_newton takes no options, such as {name!r}; name the optimizer that they are "
            "for, as in optimizer='cma'"
        )
    if search.loss.objective.is_likelihood:
        return bhhh.minima(search, start, budget, rng)
    return gauss_newton.gauss_newton(search, start, budget, rng)


def cma_es(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Finalists:
    """CMA-ES, with fresh noise in each generation so that it cannot fit one seed's noise."""
    import cma

    def fold(angles: Any) -> Array:
        # The search is unbounded, and this maps it into the cube: the package's own handling of
        # bounds costs several times as much as a subject's likelihood.
        return (1 - np.cos(np.pi * np.asarray(angles)[..., : len(start)])) / 2

    settings = {
        "popsize": 16,
        "randn": lambda *shape: rng.standard_normal(shape),
        "seed": np.nan,
        "verbose": -9,
        "signals_filename": "",
        "maxstd": 0.3,
        "tolx": 1e-4,
        "tolfun": 0.03 if search.loss.objective.is_likelihood else 0,
        "tolstagnation": 0,
    }
    _check_options(options, cma.CMAOptions(), reserved="bounds randn seed")
    # The package needs two dimensions; a spare one changes nothing.
    angles = np.resize(np.arccos(1 - 2 * start) / np.pi, max(2, len(start)))
    strategy = cma.CMAEvolutionStrategy(angles, 0.17, settings | options)
    means: list[Array] = []
    while not means or (strategy.countevals + strategy.popsize <= budget and not strategy.stop()):
        asked = strategy.ask()
        # Early candidates differ so much that fewer simulated lists rank them as well.
        effort = LEAST_EFFORT if strategy.countevals < 0.7 * budget else 1
        strategy.tell(asked, search.losses(fold(asked), seed_number(rng), effort).tolist())
        means.append(fold(strategy.mean))
    # Noise keeps the mean wandering around the minimum, so its recent averages lie closer.
    averages = [np.mean(means[-last:], axis=0) for last in (1, 2, 4, 8, 12, 16, 24)]
    return Finalists(np.array([*averages, fold(strategy.result.xbest)]))


def gaussian_process(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Finalists:
    """Rounds of `skopt.gp_minimize` on the log loss, in shrinking boxes around the best points.

    One long run would spend nearly all its time fitting the Gaussian process.
    """
    from scipy.stats import qmc
    from skopt import gp_minimize

    reserved = "func dimensions base_estimator x0 y0 n_initial_points n_calls random_state"
    _check_options(options, signature(gp_minimize).parameters, reserved)
    rounds = min(10, max(1, budget // 40))
    guided = min(10, budget // rounds // 4)
    centre, reach = start, 0.5
    for _ in range(rounds):
        low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)
        filling = qmc.LatinHypercube(len(start), rng=rng).random(budget // rounds - guided - 1)
        points = np.vstack([centre, low + filling * (high - low)])
        losses = _log(search.losses(points))
        best = np.argsort(losses)[:_MOST_MODELLED]
        settings = {"acq_func": "LCB", "kappa": 0.5, "n_restarts_optimizer": 1, "n_points": 200}
        with warnings.catch_warnings():
            # About repeated points and length scales at their bounds, neither of which matters.
            warnings.filterwarnings("ignore", module="skopt|sklearn")
            found = gp_minimize(
                lambda point: _log(search.losses(np.array([point]))[0]),
                list(zip(low.tolist(), high.tolist(), strict=True)),
                base_estimator=_surrogate((points[best] - low) / (high - low), losses[best]),
                x0=points[best].tolist(),
                y0=losses[best].tolist(),
                n_initial_points=0,
                n_calls=guided,
                random_state=int(rng.integers(2**32)),
                **settings | options,
            )
        finalists = np.array(found.x_iters)[np.argsort(found.func_vals)[:FINALISTS]]
        # The best point alone is partly luck.
        centre, reach = finalists.mean(axis=0), reach * 0.15 ** (1 / rounds)
    return Finalists(finalists)


def _surrogate(points: Array, values: Array) -> Any:
    """A Gaussian process whose length scales are fitted to these points and then fixed."""
    from scipy.optimize import minimize
    from skopt.learning import GaussianProcessRegressor
    from skopt.learning.gaussian_process.kernels import ConstantKernel, Matern

    def roughly(cost: Any, scales: Array, bounds: Array) -> tuple[Array, float]:
        found = minimize(cost, scales, jac=True, bounds=bounds, options={"maxfun": 25})
        return found.x, found.fun

    kernel = ConstantKernel(1, (0.1, 100)) * Matern(np.ones(points.shape[1]), (0.2, 20), nu=2.5)
    fitted = GaussianProcessRegressor(kernel, optimizer=roughly, noise="gaussian", normalize_y=True)
    fitted.fit(points, values)
    noise = max(fitted.noise_, 1e-6)
    return GaussianProcessRegressor(fitted.kernel_.k1, noise, optimizer=None, normalize_y=True)


def _log(losses: Any) -> Any:
    if np.any(losses < 0):
        raise InputError("gp models the logarithm of the loss, which is negative here; use cma")
    return np.log(losses + 1e-12)


def differential_evolution(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Finalists:
    """SciPy's differential evolution, with each generation evaluated as one batch."""
    from scipy import optimize

    reserved = "func bounds args vectorized updating rng seed workers x0 callback"
    _check_options(options, signature(optimize.differential_evolution).parameters, reserved)
    spent, sizes = search.log.evaluations, []

    def losses(columns: Array) -> Array:
        sizes.append(columns.shape[1])
        return search.losses(columns.T)

    def is_over(intermediate_result: Any) -> bool:
        # The population's size depends on `init`, so count instead of predicting it.
        return search.log.evaluations - spent + sizes[0] > budget

    # SciPy's `tol` is relative to the mean loss, which says nothing of a likelihood's precision.
    tolerance = {"tol": 0, "atol": 0.01} if search.loss.objective.is_likelihood else {"tol": 1e-4}
    settings = {"popsize": 10, "maxiter": budget, "polish": False, **tolerance}
    found = optimize.differential_evolution(
        losses,
        [(0, 1)] * len(start),
        x0=start,
        vectorized=True,
        updating="deferred",
        callback=is_over,
        rng=rng,
        **settings | options,
    )
    runners_up = found.population[np.argsort(found.population_energies)[1:FINALISTS]]
    return Finalists(np.vstack([found.x, runners_up]))


@contextmanager
def explaining_bad_options(options: Options) -> Iterator[None]:
    """Raise `InputError` if the optimizer's package fails on the user's `options`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = [frame.f_globals["__name__"] for frame, _ in walk_tb(error.__traceback__)]
        if not options or Search.__module__ in frames:  # the loss failed, not the optimizer
            raise
        raise InputError(f"the optimizer cannot use options={options!r}: {error}") from None


def _check_options(options: Options, known: Iterable[str], reserved: str) -> None:
    """Refuse options that the package does not know, or that the search has to set itself."""
    allowed = [name for name in known if name not in reserved.split()]
    for name in options.keys() - allowed:
        raise unknown("optimizer option", name, allowed)


class Optimizer(NamedTuple):
    run: Callable[..., Finalists]
    budget: Callable[[Loss], int]
    """Default evaluations."""
    searches: Callable[[Loss], int] = lambda loss: 1
    """Default searches."""


def _gauss_newton_budget(loss: Loss) -> int:
    return (1200 if loss.objective.is_likelihood else 750) * (len(loss.space) + 3)


def _cma_searches(loss: Loss) -> int:
    return 1 if loss.objective.is_noisy else 3


def _fixed_budget(noisy: int, exact: int) -> Callable[[Loss], int]:
    return lambda loss: noisy if loss.objective.is_noisy else exact


OPTIMIZERS = {
    "gauss_newton": Optimizer(damped_gauss_newton, _gauss_newton_budget),
    "cma": Optimizer(cma_es, _fixed_budget(noisy=2000, exact=6000), _cma_searches),
    "gp": Optimizer(gaussian_process, _fixed_budget(noisy=2400, exact=2400)),
    "de": Optimizer(differential_evolution, _fixed_budget(noisy=6000, exact=60_000)),
}
