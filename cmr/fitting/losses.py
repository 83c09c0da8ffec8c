"""The losses and `make_loss`. A loss joins an objective to a parameter space."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmr.analysis import POLYN2009, Curve, Measure, measure
from cmr.data import RecallData, StudyLists, as_data, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting.objective import (
    FunctionObjective,
    Likelihood,
    LossFunction,
    Objective,
    checked_data,
)
from cmr.fitting.space import ParameterSpace
from cmr.fitting.squared_error import SquaredError, recorded_options
from cmr.fitting.targets import MeasureLike, as_measures, measure_of, moment_measures
from cmr.models import Model
from cmr.models.parameters import Range
from cmr.models.plan import Free, Plan, is_held
from cmr.notes import of_kind
from cmr.seeds import Seed


class Loss:
    """A picklable function of the free parameters. The same x always gives the same finite value.

    Parameters
    ----------
    objective : Objective
        Built for ``space.model``.
    """

    start: Mapping[str, float] = {}
    """Where a search starts by default, for parameters that do not start in the middle."""

    def __init__(self, objective: Objective, space: ParameterSpace) -> None:
        self.objective = objective
        self.space = space
        self.notes: list[str] = [*space.notes, *objective.notes]
        """What was left out, and why."""

    def __call__(self, x: ArrayLike) -> float:
        """The loss at x, which holds one value for each free parameter."""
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
        """The model, which gives the values of the parameters that are not free."""
        return self.space.model

    @property
    def data(self) -> RecallData:
        """The data that are fitted."""
        return self.objective.data

    @property
    def names(self) -> list[str]:
        """The free parameters, in the order of x."""
        return self.space.names

    @property
    def bounds(self) -> list[Range]:
        """The free parameters' search ranges. Valid values outside them can be evaluated too."""
        return self.space.bounds

    @property
    def x(self) -> Array:
        """The values that the free parameters have in `model`, in the order of `names`."""
        return self.space.x

    def model_at(self, x: ArrayLike) -> Model:
        """The model with its free parameters set to x.

        Parameters
        ----------
        x : (free,)
        """
        return self.space.model_at(x)

    def resampled(self, seed: Seed, effort: float = 1) -> Self:
        """This loss with new noise and `effort` times the simulations, if the loss simulates."""
        return self.with_objective(self.objective.resampled(seed, effort))

    def with_threads(self, threads: int | None) -> Self:
        """This loss with another number of threads. None keeps the present number.

        :meta private:
        """
        return self.with_objective(self.objective.with_threads(threads))

    def on(self, data: RecallData | StudyLists, model: Model | None = None) -> Self:
        """This loss on other data or another model. Newly held parameters are no longer free."""
        model = model or self.model
        free = {
            name: bounds
            for name, bounds in self.space.ranges.items()
            if is_held(self.model, name) or not is_held(model, name)
        }
        space = ParameterSpace(model, checked_data(model, data), free)
        other = self.with_objective(self.objective.on(data, space.model))
        Loss.__init__(other, other.objective, space)
        if model == self.model:
            other.notes[:0] = of_kind(self.notes, "held", "departure")
        return other

    def with_objective(self, objective: Objective) -> Self:
        """The same free parameters, under another objective of the same kind.

        :meta private:
        """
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
    measures, weights, chi_square, **options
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
        **options: Any,
    ) -> None:
        space = ParameterSpace(model, checked_data(model, data), free, bounds)
        options |= {"measures": measures, "weights": weights, "chi_square": chi_square}
        objective = SquaredError(space.model, data, repeats, seed, threads, **options)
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
        """The squared error of a measure that you write; see `cmr.analysis.measure`.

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
        """Each candidate's simulated values for the cells of `target`, using the loss's seed.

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


def _of_function(
    function: LossFunction, model: Model, data: RecallData, free: Free, threads: int | None = None
) -> Loss:
    space = ParameterSpace(model, data, free)
    return Loss(FunctionObjective(function, space.model, data, threads), space)


LOSSES: dict[str, Callable[..., Loss]] = {
    "moments": partial(CurveLoss, chi_square=True, smooth_errors=True, separate_repeats=True),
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
    named: Iterable[str] = (),
    **options: Any,
) -> Loss:
    """Build the loss that `cmr.fit` minimises when it is given the same arguments.

    Parameters
    ----------
    model : Model
        `Model.plan_fit` adapts the model to the data. The loss's notes list the changes.
    loss : str, Loss or callable, optional
        A name, a ready loss to apply to this model and these data, or a function of model and data.
    named : sequence of str
        Other parameters that the caller has values for, which the model must therefore keep.
    **options
        `free`, `bounds`, `measures`, `weights`, `repeats` and `threads`. None is the default.
    """
    data = checked_data(model, data)
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(loss, Loss):
        for name in options.keys() - {"threads"}:
            raise InputError(f"{name} belongs to the loss; give it there, or name the loss instead")
        if loss.data is not data or model != loss.model:
            loss = loss.on(data, model)
        return loss.with_threads(options.get("threads"))

    if "measures" in options:
        options["measures"] = as_measures(options["measures"])
    if loss is None:
        loss = _default_loss(model, options.get("measures"))
    if not callable(loss) and not (isinstance(loss, str) and loss in LOSSES):
        raise unknown("loss", loss, LOSSES)
    name = "function" if callable(loss) else loss
    build = partial(_of_function, loss) if callable(loss) else LOSSES[loss]
    for option in options.keys() & _NOT_TAKEN.get(name, ()):
        raise InputError(f"the {name} loss takes no {option}; leave it out, or use the curves loss")
    aims = {name}
    if name == "moments":
        asked = options.get("measures") or moment_measures(model, data)
        aims |= {measure_of(each).name for each in asked}
    plan = plan_of(model, data, options.pop("free", None), options.pop("bounds", None), aims, named)
    if name == "moments" and "measures" not in options:
        options |= {"measures": moment_measures(plan.model, data), "drop_uninformed": True}
    made = build(plan.model, data, free=plan.ranges, **options)
    made.notes[:0] = plan.notes
    made.start = plan.start
    return made


def _default_loss(model: Model, measures: list[Measure | Curve] | None) -> str:
    if model.has_likelihood:
        return "likelihood" if measures is None else "curves"
    published = [each for each in measures or () if isinstance(each, Curve)]
    return "moments" if all(np.any(each.sem > 0) for each in published) else "curves"


def plan_of(
    model: Model,
    data: RecallData | StudyLists,
    free: Free = None,
    bounds: Mapping[str, Any] | None = None,
    aims: Collection[str] = (),
    named: Iterable[str] = (),
) -> Plan:
    """Build a fit's `Plan`, in which `Model.plan_fit` chooses the model's defaults."""
    if study_lists_of(data).lost_similarity:
        raise InputError(
            "these lists had similarities, which their table does not hold; give them again with "
            "similarity= or vectors= (--similarity, --vectors), save to an .h5 file, or give "
            "similarity='none' (--similarity none) to fit a model without them"
        )
    if isinstance(bounds, Mapping | None):
        bounds = dict.fromkeys(named) | dict(bounds or {})
    return Plan(model, data, free, bounds, adapt=True, aims=aims)


def recorded_objective(
    record: Mapping[str, Any],
    functions: list[Any],
    model: Model,
    data: RecallData | StudyLists,
    threads: int | None,
) -> Objective:
    """Rebuild an objective from `Objective.to_dict`. `functions` supplies any user's code."""
    if record["kind"] == Likelihood.kind:
        return Likelihood(model, data, threads)
    if record["kind"] == SquaredError.kind:
        options = recorded_options(record, data, functions)
        return SquaredError(model, data, threads=threads, **options)
    if not functions:
        raise InputError("this fit's loss was Python code, which a file cannot hold; call it")
    objective: Objective = functions[0].on(data, model)
    return objective.with_threads(threads)


def recorded_loss(
    record: Mapping[str, Any],
    functions: list[Any],
    model: Model,
    data: RecallData | StudyLists,
    threads: int | None,
    free: Free,
) -> Loss:
    """Like `recorded_objective`, but return a `Loss` over these free parameters."""
    if record["kind"] == Likelihood.kind:
        return LikelihoodLoss(model, as_data(data), threads, free=free)
    if record["kind"] == SquaredError.kind:
        options = recorded_options(record, data, functions)
        return CurveLoss(model, data, threads=threads, free=free, **options)
    objective = recorded_objective(record, functions, model, data, threads)
    return Loss(objective, ParameterSpace(model, data, free))
