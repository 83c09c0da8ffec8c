"""The optimizers. Each searches the unit cube from a start, and returns its finalists."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import unknown
from cmr.fitting.search import Search
from cmr.seeds import seed_number

Options = dict[str, Any]

FINALISTS = 8
_MOST_MODELLED = 120


def cma_es(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Array:
    """CMA-ES, on fresh noise in each generation so that it cannot fit any one seed's."""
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
        "tolfun": 0 if search.loss.objective.is_noisy else 0.03,
        "tolstagnation": 0,
    }
    _check(options, cma.CMAOptions(), ours="bounds randn seed")
    # The package needs two dimensions; a spare one changes nothing.
    angles = np.resize(np.arccos(1 - 2 * start) / np.pi, max(2, len(start)))
    strategy = cma.CMAEvolutionStrategy(angles, 0.17, settings | options)
    means: list[Array] = []
    while not means or (strategy.countevals + strategy.popsize <= budget and not strategy.stop()):
        asked = strategy.ask()
        # Early candidates differ so much that fewer simulated lists rank them as well.
        effort = 0.4 if strategy.countevals < 0.7 * budget else 1
        strategy.tell(asked, search(fold(asked), seed_number(rng), effort).tolist())
        means.append(fold(strategy.mean))
    # Noise keeps the mean wandering around the minimum, so its recent averages lie closer.
    averages = [np.mean(means[-last:], axis=0) for last in (1, 2, 4, 8, 12, 16, 24)]
    return np.array([*averages, fold(strategy.result.xbest)])


def gaussian_process(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Array:
    """Rounds of `skopt.gp_minimize` on the log loss, each in a smaller box around the best yet.

    One long run would spend nearly all its time fitting the Gaussian process.
    """
    from scipy.stats import qmc
    from skopt import gp_minimize

    ours = "func dimensions base_estimator x0 y0 n_initial_points n_calls random_state"
    _check(options, signature(gp_minimize).parameters, ours)
    rounds = min(10, max(1, budget // 40))
    guided = min(10, budget // rounds // 4)
    centre, reach = start, 0.5
    for _ in range(rounds):
        low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)
        filling = qmc.LatinHypercube(len(start), rng=rng).random(budget // rounds - guided - 1)
        points = np.vstack([centre, low + filling * (high - low)])
        losses = _log(search(points))
        best = np.argsort(losses)[:_MOST_MODELLED]
        settings = {"acq_func": "LCB", "kappa": 0.5, "n_restarts_optimizer": 1, "n_points": 200}
        with warnings.catch_warnings():
            # About repeated points and length scales at their bounds, neither of which matters.
            warnings.filterwarnings("ignore", module="skopt|sklearn")
            found = gp_minimize(
                lambda point: _log(search(np.array([point]))[0]),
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
        centre, reach = finalists[0], reach * 0.15 ** (1 / rounds)
    return finalists


def _surrogate(points: Array, values: Array) -> Any:
    """A Gaussian process with its scales fitted to these points, once and for all."""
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
    return np.log(losses + 1e-12)


def differential_evolution(
    search: Search, start: Array, budget: int, rng: np.random.Generator, options: Options
) -> Array:
    """SciPy's differential evolution, with each generation evaluated as one batch."""
    from scipy import optimize

    ours = "func bounds args vectorized updating polish rng seed workers x0"
    _check(options, signature(optimize.differential_evolution).parameters, ours)
    population = max(5, options.get("popsize", 10) * len(start))
    settings = {
        "popsize": 10,
        "maxiter": max(1, budget // population - 1),
        "tol": 1e-4,
        "x0": start,
    }
    found = optimize.differential_evolution(
        lambda columns: search(columns.T),
        [(0, 1)] * len(start),
        vectorized=True,
        updating="deferred",
        polish=False,
        rng=rng,
        **settings | options,
    )
    return found.population[np.argsort(found.population_energies)[:FINALISTS]]


def _check(options: Options, known: Iterable[str], ours: str) -> None:
    """Refuse options that the package does not know, or that the search has to set itself."""
    allowed = [name for name in known if name not in ours.split()]
    for name in options.keys() - allowed:
        raise unknown("optimizer option", name, allowed)


@dataclass(frozen=True)
class Optimizer:
    run: Callable[..., Array]
    noisy_budget: int
    exact_budget: int
    """Default evaluations for a loss that simulates, and for one that does not."""
    exact_searches: int = 1
    """Default searches of a likelihood, which has local optima and is cheap."""


OPTIMIZERS = {
    "cma": Optimizer(cma_es, 2000, 6000, exact_searches=3),
    "gp": Optimizer(gaussian_process, 2400, 2400),
    "de": Optimizer(differential_evolution, 6000, 60_000),
}
