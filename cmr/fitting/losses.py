"""Losses: an objective joined to a parameter space, as a plain function for any optimizer."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmr.analysis import Curve, measure
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.fitting.likelihood import Likelihood
from cmr.fitting.objective import Objective, checked_data
from cmr.fitting.space import Free, ParameterSpace
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.targets import MeasureLike
from cmr.models import Model
from cmr.models.parameters import Range
from cmr.seeds import Seed


class Loss:
    """A picklable function of the free parameters. The same x always gives the same finite value.

    Parameters
    ----------
    objective : Objective
        Built for ``space.model``.
    """

    def __init__(self, objective: Objective, space: ParameterSpace) -> None:
        self.objective = objective
        self.space = space
        self.notes: list[str] = [*space.notes, *objective.notes]
        """What was left out, and why."""

    def __call__(self, x: ArrayLike) -> float:
        """The loss at x, shaped (free,)."""
        return float(self.batch([x])[0])  # type: ignore[arg-type]

    def batch(self, xs: ArrayLike) -> Array:
        """Exactly ``[loss(x) for x in xs]``, but faster.

        Parameters
        ----------
        xs : (candidates, free)

        Returns
        -------
        (candidates,)
        """
        candidates = self.space.candidates(xs)
        return self.objective.evaluate(candidates) if len(candidates) else np.empty(0)

    @property
    def model(self) -> Model:
        """Holds the values of the parameters that are not free."""
        return self.space.model

    @property
    def data(self) -> RecallData:
        """What is fitted."""
        return self.objective.data

    @property
    def names(self) -> list[str]:
        """The free parameters, in the order of x."""
        return self.space.names

    @property
    def bounds(self) -> list[Range]:
        """Their search ranges. Any valid value can be evaluated, within them or not."""
        return self.space.bounds

    @property
    def x(self) -> Array:
        """The model's own values of the free parameters."""
        return self.space.x

    def model_at(self, x: ArrayLike) -> Model:
        """The model with its free parameters set to x.

        Parameters
        ----------
        x : (free,)
        """
        return self.space.model_at(x)

    def resampled(self, seed: Seed, effort: float = 1) -> Self:
        """The same with other noise and `effort` times the simulations, if it simulates at all."""
        return self._with(self.objective.resampled(seed, effort))

    def with_threads(self, threads: int | None) -> Self:
        """The same on so many threads, or as it is for None.

        :meta private:
        """
        return self._with(self.objective.with_threads(threads))

    def on(self, data: RecallData | StudyLists, model: Model | None = None) -> "Loss":
        """The same loss on other data, or for another model, less what that model newly holds."""
        model = model or self.model
        free = {
            name: bounds
            for name, bounds in self.space.ranges.items()
            if self.model.holds(name) or not model.holds(name)
        }
        space = ParameterSpace(model, checked_data(model, data), free)
        return loss_from(self.objective.on(data, space.model), space)

    def _with(self, objective: Objective) -> Self:
        other = copy.copy(self)
        other.objective = objective
        return other


class CurveLoss(Loss):
    """The squared error between measures of the data and of a model's simulations.

    Parameters
    ----------
    repeats : int or "auto"
        Simulations of each list. "auto" simulates at least 1,000 lists.
    seed : int, SeedSequence or Generator
        Every evaluation uses this seed's noise, so the loss is a deterministic function.
    free, bounds
        As in `cmr.fitting.ParameterSpace`.
    measures, weights, chi_square
        As in `cmr.fitting.SquaredError`. By default it is the mean squared error of the five main
        measures.

    Examples
    --------
    >>> import cmr
    >>> data = cmr.LuceCMR().simulate(StudyLists(list_length=10, n_lists=500), seed=1)
    >>> loss = CurveLoss(cmr.LuceCMR(), data, free=["encoding_drift_rate"])
    >>> loss([0.75]) < loss([0.3])
    True
    """

    objective: SquaredError

    def __init__(
        self,
        model: Model,
        data: RecallData | StudyLists,
        repeats: int | str = "auto",
        seed: Seed = 0,
        threads: int | None = None,
        *,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
        measures: MeasureLike | Iterable[MeasureLike] | None = None,
        weights: Mapping[str, float] | None = None,
        chi_square: bool = False,
    ) -> None:
        space = ParameterSpace(model, checked_data(model, data), free, bounds)
        objective = SquaredError(
            space.model,
            data,
            repeats,
            seed,
            threads,
            measures=measures,
            weights=weights,
            chi_square=chi_square,
        )
        super().__init__(objective, space)

    @classmethod
    def serial_position(
        cls, model: Model, data: RecallData, repeats: int = 20, **options: Any
    ) -> Self:
        """The error of the serial position curve, with all subjects pooled.

        Parameters
        ----------
        repeats : int
            Simulations of each list.
        **options
            As for `CurveLoss`.
        """
        return cls(model, data, repeats, measures=measure("spc", pooled=True), **options)

    @classmethod
    def by_category(
        cls,
        model: Model,
        data: RecallData,
        repeats: int = 10,
        categories: Sequence[Any] = (1, 2),
        **options: Any,
    ) -> Self:
        """The error of a pooled serial position curve per value of the field `condition`.

        Parameters
        ----------
        repeats : int
            Simulations of each list.
        **options
            As for `CurveLoss`.
        """
        curves = measure("category_spc", categories=categories, pooled=True)
        return cls(model, data, repeats, measures=curves, **options)

    @classmethod
    def of_function(
        cls,
        model: Model,
        data: RecallData,
        analysis_fn: Callable[..., Any],
        repeats: int = 20,
        **options: Any,
    ) -> Self:
        """The error of a function of your own; see `cmr.analysis.measure`.

        Parameters
        ----------
        repeats : int
            Simulations of each list.
        **options
            As for `CurveLoss`.
        """
        return cls(model, data, repeats, measures=measure(analysis_fn), **options)

    @property
    def target(self) -> Array:
        """(cells,) the observed values."""
        return self.objective.target

    @property
    def cells(self) -> list[str]:
        """A name for each element of `target`."""
        return self.objective.cells

    def summaries(self, xs: ArrayLike) -> Array:
        """The simulated counterparts of `target`, all on the loss's noise.

        Parameters
        ----------
        xs : (candidates, free)

        Returns
        -------
        (candidates, cells)
        """
        return self.objective.summaries(self.space.candidates(xs))

    def residuals(self, xs: ArrayLike) -> Array:
        """The weighted errors, whose squares sum to ``batch(xs)``.

        Parameters
        ----------
        xs : (candidates, free)

        Returns
        -------
        (candidates, cells)
        """
        return self.objective.residuals(self.space.candidates(xs))

    def distance(self, curves: Iterable[Curve]) -> float:
        """The loss that some curves would have if a simulation gave them.

        Parameters
        ----------
        curves : sequence of Curve
            One for each of ``objective.measures``; see `cmr.fitting.SquaredError.distance`.
        """
        return self.objective.distance(curves)


class LikelihoodLoss(Loss):
    """The summed negative log-likelihood of the data.

    Parameters
    ----------
    model : Model
        One that has a likelihood, such as `LuceCMR`.
    free, bounds
        As in `cmr.fitting.ParameterSpace`.

    Examples
    --------
    >>> import cmr
    >>> loss = LikelihoodLoss(cmr.LuceCMR(), RecallData([[3, -1, 2, 3]], list_length=3))
    >>> len(loss.names), loss.objective.skipped
    (11, {'intrusions': 1, 'repeats': 1})
    """

    objective: Likelihood

    def __init__(
        self,
        model: Model,
        data: RecallData,
        threads: int | None = None,
        *,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
    ) -> None:
        space = ParameterSpace(model, checked_data(model, data), free, bounds)
        super().__init__(Likelihood(space.model, data, threads), space)

    def log_likelihoods(self, xs: ArrayLike) -> Array:
        """Each list's log-likelihood. Their sums are minus ``batch(xs)``.

        Parameters
        ----------
        xs : (candidates, free)

        Returns
        -------
        (candidates, lists)
        """
        return self.objective.log_likelihoods(self.space.candidates(xs))


def loss_from(objective: Objective, space: ParameterSpace) -> Loss:
    """``Loss(objective, space)``, as a `CurveLoss` or `LikelihoodLoss` if the objective suits."""
    classes: dict[type, type[Loss]] = {SquaredError: CurveLoss, Likelihood: LikelihoodLoss}
    # Their own constructors would build the two parts again.
    loss = object.__new__(classes.get(type(objective), Loss))
    Loss.__init__(loss, objective, space)
    return loss
