"""What a fit minimises: a distance between a model and data."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from cmr import _threads
from cmr._threads import thread_count
from cmr.analysis import Curve, Measure
from cmr.data import RecallData, StudyLists, arrays, as_data
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting.uncertainty import Derivatives, Units, by_differences, sampling_units
from cmr.models import Model
from cmr.models.model import GroupScorer, fitted_to, model_at
from cmr.seeds import Seed


class Neighbourhood(Protocol):
    """An estimate in the unit cube, with methods for examining nearby points."""

    @property
    def point(self) -> Array: ...

    def candidates(self, points: Array) -> Array:
        """The candidates at (points, free)."""

    def linearization(self) -> "Linearization":
        """A squared error's residuals near the point."""


@dataclass(frozen=True)
class Linearization:
    """The residuals near a point.

    Attributes
    ----------
    jacobian : (cells, free)
    curvature : (free, free)
        Half the Hessian of the sum of squares. It is JᵀJ if the model fits.
    residuals : (cells,)
    variance : float
        A typical residual's variance: from sampling, or from the model's misfit if that is larger.
    noise : float
        The variance that simulation gives `residuals`, as a share of their sampling variance.
    """

    jacobian: Array
    curvature: Array
    residuals: Array
    variance: float
    noise: float


class Objective(ABC):
    """The distance between a model and data, for the model itself or for many candidates.

    A candidate is a row of values like `model.vector`. The same candidate always gives the same
    finite distance.

    Attributes
    ----------
    is_noisy : bool
        Whether it simulates, so that its values depend on a seed.
    is_likelihood : bool
        Whether it is a negative log-likelihood.
    optimizer : str
        The name of the optimizer that `fit` uses by default.
    measures : list of Measure
        The measures that it compares, if any.
    observed : list of Curve
        The data's values of those measures.
    notes : list of str
        What was left out, and why.
    """

    kind: ClassVar[str]
    is_noisy: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = False
    optimizer = "cma"
    needs_reweighting = False
    """Whether the weights are so noisy that a fit should call `weighted_by` for new ones."""

    def __init__(
        self, model: Model, data: RecallData | StudyLists, threads: int | None = None
    ) -> None:
        self.data = checked_data(model, data)
        model.check(self.data)
        self.model = model
        self.threads = None if threads is None else thread_count(threads)
        self.measures: list[Measure] = []
        self.observed: list[Curve] = []
        self.notes: list[str] = []

    @abstractmethod
    def evaluate(self, candidates: Array) -> Array:
        """The loss of each candidate, which is one row of parameter values.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates,)
        """

    @abstractmethod
    def on(self, data: RecallData | StudyLists, model: Model) -> "Objective":
        """The same objective for other data, another model or both."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What defines the objective apart from its model and data, ready for JSON."""

    def terms(self, candidates: Array) -> Array | None:
        """Each list's term, if the distance is a sum over lists. Standard errors use these.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates, lists) or None
        """
        return None

    def residuals(self, candidates: Array) -> Array:
        """(candidates, cells): the weighted errors, if the distance is the sum of their squares."""
        raise InputError("gauss_newton needs a squared error's residuals; use optimizer='cma'")

    def derivatives(self, near: Neighbourhood) -> Derivatives | str:
        """Each sampling unit's gradient and the curvature, or text on why they are missing.

        :meta private:
        """
        if self.terms(near.candidates(near.point[None])) is None:
            return "the loss gives no term for each list"
        return by_differences(
            lambda points: np.asarray(self.terms(near.candidates(points))),
            near.point,
            sampling_units(self.data.lists, self.model),
            IMPOSSIBLE_LIST / 2 if self.is_likelihood else None,
        )

    def influence(self, units: Units, candidates: Array) -> tuple[Array, Array]:
        """Each candidate's distance, and each unit's contribution to its sampling error.

        :meta private:
        """
        if (terms := self.terms(candidates)) is None:
            return self.evaluate(candidates), np.full((len(candidates), units.size), np.nan)
        losses = np.array([np.bincount(units.of_list, each) for each in terms])
        widening = np.sqrt(units.size / max(units.size - 1, 1))
        return losses.sum(axis=1), (losses - losses.mean(axis=1, keepdims=True)) * widening

    def by_group(self, group_of: Array) -> Callable[[Array], Array]:
        """A function that takes one candidate per group of lists, and returns their distances.

        :meta private:
        """
        # As a fitted model, it accepts a group that lacks one of the conditions.
        model, groups = fitted_to(self.model, self.data.lists), range(group_of.max() + 1)
        parts = [self.on(self.data[group_of == group], model).with_threads(1) for group in groups]
        return lambda candidates: np.concatenate(
            [part.evaluate(own[None]) for part, own in zip(parts, candidates, strict=True)]
        )

    def cautions(self, value: float) -> list[str]:
        """Warnings for the user about a fit whose final loss is `value`.

        :meta private:
        """
        return []

    @property
    def expected(self) -> float | None:
        """The approximate score of a true model, if the distance is a χ².

        :meta private:
        """
        return None

    @property
    def functions(self) -> list[Any]:
        """The parts of the objective that a file cannot store. By default, the whole objective.

        :meta private:
        """
        return [self]

    def score(self) -> float:
        """The distance for the model's own values."""
        return float(self.evaluate(self.model.vector[None])[0])

    def resampled(self, seed: Seed, effort: float = 1) -> Self:
        """This objective with new noise and `effort` times the simulations, if it simulates."""
        return self

    def with_threads(self, threads: int | None) -> Self:
        """This objective with another number of threads. None keeps the present number.

        :meta private:
        """
        other = copy.copy(self)
        other.threads = self.threads if threads is None else thread_count(threads)
        return other


def checked_data(model: Model, data: RecallData | StudyLists) -> RecallData:
    """The data, or an error if they or the model are not something to fit."""
    if not isinstance(model, Model):
        raise InputError(f"model must be one such as cmr.CMR() or cmr.LuceCMR(), not {model!r}")
    data = as_data(data)
    if not len(data):
        raise InputError("the data have no lists to fit; check the selection")
    return data


def require_recalls(data: RecallData) -> None:
    if not (data.recalls > 0).any():
        raise InputError("these lists have no recalls to fit or score; check the data")


IMPOSSIBLE_LIST = 1e9
"""What a list of probability 0 adds to the loss, since optimizers need finite values."""

SCORES_PER_CALL = 2**20


class Likelihood(Objective):
    """The summed negative log-likelihood of the data.

    Parameters
    ----------
    model : Model
        One that has a likelihood, such as `LuceCMR`.

    Attributes
    ----------
    n_events : int
        The recalls and stops that are scored: the sample size for BIC.
    skipped : dict
        How many responses of each kind were not scored.
    """

    kind = "likelihood"
    is_likelihood = True

    def __init__(
        self, model: Model, data: RecallData | StudyLists, threads: int | None = None
    ) -> None:
        super().__init__(model, data, threads)
        self._scorer = model.scorer(self.data)
        # A user's own likelihood need not be smooth.
        self.optimizer = "gauss_newton" if model._has_kernel else "cma"
        require_recalls(self.data)
        self.n_events, self.skipped = self._scorer.n_events, self._scorer.skipped
        if counts := [f"{count:,} {kind}" for kind, count in self.skipped.items() if count]:
            self.notes.append(f"Skipped {' and '.join(counts)}, which the model does not make.")

    def log_likelihoods(self, candidates: Array) -> Array:
        """Each list's log-likelihood, kept finite.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates, lists)
        """
        scores = self._scorer.log_likelihoods(candidates, _threads.thread_count(self.threads))
        return np.maximum(scores, -IMPOSSIBLE_LIST, out=scores)

    def terms(self, candidates: Array) -> Array:
        return -self.log_likelihoods(candidates)

    def by_group(self, group_of: Array) -> Callable[[Array], Array]:
        if not isinstance(self._scorer, GroupScorer):
            return super().by_group(group_of)
        score = self._scorer.by_group(group_of)
        return lambda each: np.bincount(group_of, np.minimum(-score(each), IMPOSSIBLE_LIST))

    def cautions(self, value: float) -> list[str]:
        impossible = round(value / IMPOSSIBLE_LIST)
        text = (
            f"The fitted model cannot produce {impossible:,} of the lists, so its loss, AIC, BIC "
            "and estimates mean nothing. Free more parameters, or widen their bounds."
        )
        return [text] * bool(impossible)

    @property
    def functions(self) -> list[Any]:
        return []

    def evaluate(self, candidates: Array) -> Array:
        calls = math.ceil(len(candidates) * len(self.data) / SCORES_PER_CALL)
        losses = np.empty(len(candidates))
        for group in _threads.split(len(candidates), calls):
            losses[group] = -self.log_likelihoods(candidates[group]).sum(axis=1)
        return losses

    def on(self, data: RecallData | StudyLists, model: Model) -> "Likelihood":
        return Likelihood(model, data, self.threads)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "n_events": self.n_events, "skipped": self.skipped}


LossFunction = Callable[[Model, RecallData], Any]


class FunctionObjective(Objective):
    """The value of ``function(model, data)``: one number, or a term for each list to be summed."""

    kind = "function"

    def __init__(
        self,
        function: LossFunction,
        model: Model,
        data: RecallData | StudyLists,
        threads: int | None = None,
    ) -> None:
        super().__init__(model, data, threads)
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def evaluate(self, candidates: Array) -> Array:
        return np.array([self._call(candidate).sum() for candidate in candidates])

    def terms(self, candidates: Array) -> Array | None:
        terms = np.array([self._call(candidate) for candidate in candidates])
        return terms if terms.ndim == 2 else None

    def on(self, data: RecallData | StudyLists, model: Model) -> "FunctionObjective":
        return FunctionObjective(self.function, model, data, self.threads)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name}

    def _call(self, candidate: Array) -> Array:
        model, label = model_at(self.model, candidate), f"{self.name}(model, data)"
        values = arrays.numbers(label, arrays.copied(label, self.function(model, self.data)))
        if values.shape not in ((), (len(self.data),)):
            raise InputError(f"{label} has shape {values.shape}; return a number, or one per list")
        arrays.refuse(label, values, ~np.isfinite(values), f"keep it finite, also for {model!r}")
        return values.astype(np.float64)
