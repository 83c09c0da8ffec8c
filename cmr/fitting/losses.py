"""Losses: an objective joined to a parameter space, as a plain function for any optimizer."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmr.analysis import POLYN2009, Curve, Measure, measure
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.data.study_lists import LOST_SIMILARITY
from cmr.errors import InputError, unknown
from cmr.fitting.custom import FunctionObjective, LossFunction
from cmr.fitting.likelihood import Likelihood
from cmr.fitting.moments import moment_measures
from cmr.fitting.objective import Objective, fittable
from cmr.fitting.space import USUAL, Free, ParameterSpace, effective, named
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.targets import MeasureLike, listed, measure_of
from cmr.models import Model
from cmr.models.parameters import Range
from cmr.seeds import Seed


class Loss:
    """A picklable function of the free parameters. The same x always gives the same finite value.

    Parameters
    ----------
    objective : Objective
        Built for ``space.model``.
    space : ParameterSpace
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

        Returns
        -------
        Model
        """
        return self.space.model_at(x)

    def resampled(self, seed: Seed, effort: float = 1) -> Self:
        """The same with other noise and `effort` times the simulations, if it simulates at all.

        Parameters
        ----------
        seed : int, SeedSequence or Generator
        effort : float

        Returns
        -------
        Loss
        """
        return self._with(self.objective.resampled(seed, effort))

    def with_threads(self, threads: int | None) -> Self:
        """The same on so many threads, or as it is for None.

        :meta private:
        """
        return self._with(self.objective.with_threads(threads))

    def on(self, data: RecallData | StudyLists, model: Model | None = None) -> "Loss":
        """The same loss on other data, or for another model, less what that model newly holds.

        Parameters
        ----------
        data : RecallData or StudyLists
        model : Model, optional

        Returns
        -------
        Loss
        """
        model = model or self.model
        free = {
            name: bounds
            for name, bounds in self.space.ranges.items()
            if self.model.holds(name) or not model.holds(name)
        }
        space = ParameterSpace(model, fittable(model, data), free)
        return join(self.objective.on(data, space.model), space)

    def _with(self, objective: Objective) -> Self:
        other = copy.copy(self)
        other.objective = objective
        return other


class CurveLoss(Loss):
    """The squared error between measures of the data and of a model's simulations.

    Parameters
    ----------
    model : Model
    data : RecallData or StudyLists
    repeats : int or "auto"
        Simulations of each list. "auto" simulates at least 1,000 lists.
    seed : int, SeedSequence or Generator
        Every evaluation uses this seed's noise, so the loss is a deterministic function.
    threads : int, optional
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
        space = ParameterSpace(model, fittable(model, data), free, bounds)
        error: dict[str, Any] = {"measures": measures, "weights": weights, "chi_square": chi_square}
        super().__init__(SquaredError(space.model, data, repeats, seed, threads, **error), space)

    @classmethod
    def serial_position(
        cls, model: Model, data: RecallData, repeats: int = 20, **options: Any
    ) -> Self:
        """The error of the serial position curve, with all subjects pooled.

        Parameters
        ----------
        model : Model
        data : RecallData
        repeats : int
            Simulations of each list.
        **options
            As for `CurveLoss`.

        Returns
        -------
        CurveLoss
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
        model : Model
        data : RecallData
        repeats : int
            Simulations of each list.
        categories : sequence
        **options
            As for `CurveLoss`.

        Returns
        -------
        CurveLoss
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
        model : Model
        data : RecallData
        analysis_fn : callable
        repeats : int
            Simulations of each list.
        **options
            As for `CurveLoss`.

        Returns
        -------
        CurveLoss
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

        Returns
        -------
        float
        """
        return self.objective.distance(curves)


class LikelihoodLoss(Loss):
    """The summed negative log-likelihood of the data.

    Parameters
    ----------
    model : Model
        One that has a likelihood, such as `LuceCMR`.
    data : RecallData
    threads : int, optional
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
        space = ParameterSpace(model, fittable(model, data), free, bounds)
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


def join(objective: Objective, space: ParameterSpace) -> Loss:
    """The loss of these parts, of the class that suits the objective."""
    classes: dict[type, type[Loss]] = {SquaredError: CurveLoss, Likelihood: LikelihoodLoss}
    loss = object.__new__(classes.get(type(objective), Loss))
    Loss.__init__(loss, objective, space)
    return loss


def _moments(
    model: Model,
    data: RecallData,
    free: Free = None,
    bounds: Mapping[str, Any] | None = None,
    measures: MeasureLike | Iterable[MeasureLike] | None = None,
    **options: Any,
) -> Loss:
    free = named(free)
    varied = model.replace(**{name: model.value(name) for name in free.keys() - {USUAL}})
    asked = moment_measures(varied, data) if measures is None else listed(measures)
    if USUAL in free:
        fitted = {measure_of(each).name for each in asked}
        informed = [name for name, by in model.freed_by.items() if by in fitted]
        usual = effective(model, data.lists, [n for n in informed if not model.holds(n)])
        free |= dict.fromkeys(n for n in usual if n not in free)
    space = ParameterSpace(model, data, free, bounds)
    options |= {"chi_square": True, "smooth_errors": True, "drop_uninformed": measures is None}
    return join(SquaredError(space.model, data, measures=asked, **options), space)


def _own(
    function: LossFunction,
    model: Model,
    data: RecallData,
    threads: int | None = None,
    **options: Any,
) -> Loss:
    space = ParameterSpace(model, data, **options)
    return Loss(FunctionObjective(function, space.model, data, threads), space)


LOSSES: dict[str, Callable[..., Loss]] = {
    "moments": _moments,
    "curves": CurveLoss,
    "chi_square": partial(CurveLoss, chi_square=True),
    "polyn2009": partial(CurveLoss, measures=POLYN2009, chi_square=True),
    "spc": CurveLoss.serial_position,
    "category_spc": CurveLoss.by_category,
    "likelihood": LikelihoodLoss,
}

_NOT_TAKEN = {
    "polyn2009": {"measures"},
    "spc": {"measures"},
    "category_spc": {"measures"},
    "function": {"measures", "weights", "repeats"},
    "likelihood": {"measures", "weights", "repeats"},
}


def make_loss(
    model: Model,
    data: RecallData | StudyLists,
    loss: str | Loss | LossFunction | None = None,
    **options: Any,
) -> Loss:
    """Build the loss that `cmr.fit` minimises when it is given the same arguments.

    Parameters
    ----------
    model : Model
        Effects that the lists do not have are switched off, with a note.
    data : RecallData or StudyLists
    loss : str, Loss or callable, optional
        A name, a ready loss to apply to this model and these data, or a function of the two.
    **options
        `free`, `bounds`, `measures`, `weights`, `repeats` and `threads`. None is the default.

    Returns
    -------
    Loss
    """
    data = fittable(model, data)
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(loss, Loss):
        for name in options.keys() - {"threads"}:
            raise InputError(f"{name} belongs to the loss; give it there, or name the loss instead")
        if loss.data is not data or model != loss.model:
            loss = loss.on(data, model)
        return loss.with_threads(options.get("threads"))

    if "measures" in options:
        options["measures"] = listed(options["measures"])
    if loss is None:
        loss = _default_loss(model, options.get("measures"))
    if not callable(loss) and not (isinstance(loss, str) and loss in LOSSES):
        raise unknown("loss", loss, LOSSES)
    name, build = ("function", partial(_own, loss)) if callable(loss) else (loss, LOSSES[loss])
    for option in options.keys() & _NOT_TAKEN.get(name, ()):
        raise InputError(f"the {name} loss takes no {option}; leave it out, or use the curves loss")
    options["free"] = named(options.get("free"))
    model, notes = adapt(model, data.lists, options["free"])
    made = build(model, data, **options)
    made.notes[:0] = notes
    return made


def _default_loss(model: Model, measures: list[Measure | Curve] | None) -> str:
    if model.has_likelihood:
        return "likelihood" if measures is None else "curves"
    published = [each for each in measures or () if isinstance(each, Curve)]
    return "moments" if all(np.any(each.sem > 0) for each in published) else "curves"


def adapt(model: Model, lists: StudyLists, free: Free = None) -> tuple[Model, list[str]]:
    """The model as a fit to these lists starts from it, and notes on what was changed."""
    if LOST_SIMILARITY in lists.fields and lists.similarity is None:
        raise InputError(
            "these lists were simulated with similarities, which their table does not hold; give "
            "them again with similarity= (--similarity FILE, or polyn2009), simulate to an .h5 "
            "file, or give similarity='none' (--similarity none) to fit a model without them"
        )
    names = named(free).keys()
    return model.transfer().adapted_to(lists, names - {USUAL}, USUAL in names)
