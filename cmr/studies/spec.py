"""A fit's settings, checked once and then applied to many data sets."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting import FitResult, Loss, fit, make_loss
from cmr.fitting.losses import plan_of
from cmr.fitting.records import data_and_model
from cmr.fitting.space import MAX_OSCILLATION, StableRegion
from cmr.models import Model
from cmr.models.plan import KEYWORDS, free_mapping

WIDENING = 3
"""A refit starts about this many standard errors from the estimate."""

LOSS_OPTIONS = ("loss", "free", "bounds", "measures", "weights", "repeats")
_OPTIONS = [name for name in inspect.signature(fit).parameters if name not in ("model", "data")]


@dataclass(frozen=True)
class FitSpec:
    """The loss on the whole data set, and the other keywords of `fit` as `search`."""

    loss: Loss
    search: dict[str, Any]

    @classmethod
    def of(
        cls, model: Model, data: RecallData, options: Mapping[str, Any], named: Iterable[str] = ()
    ) -> "FitSpec":
        """Check these keywords of `fit`, and build the loss. `named` is as in `make_loss`."""
        for name in options.keys() - _OPTIONS:
            raise unknown("option", name, [*_OPTIONS, "jobs", "scheduler"])
        named = [*named, *(start if isinstance(start := options.get("start"), Mapping) else ())]
        loss = make_loss(model, data, named=named, **{n: options.get(n) for n in LOSS_OPTIONS})
        if any(loss.objective.to_dict().get("given", ())):
            raise InputError(
                "a study fits many sets of lists, but a given Curve describes one; name its measure"
            )
        search = {name: value for name, value in options.items() if name not in LOSS_OPTIONS}
        if isinstance(start, Model):
            search["start"] = {n: start.parameters[n] for n in loss.names if n in start.parameters}
        return cls(loss, search)

    def settings(self) -> dict[str, Any]:
        """Everything that the fits depend on, as plain values."""
        bounds = list(self.loss.space.ranges.items())
        own: dict[str, Any] = {
            "loss": self.loss.objective.to_dict(),
            "bounds": bounds,
            "search": self.search,
        }
        if self.search.get("max_oscillation") == math.inf:
            own["search"] = self.search | {"max_oscillation": None}
        if has_own_code(self.loss.model, self.loss.objective.functions):
            # Away from the model's own values too, where an effect may be switched off.
            points = np.random.default_rng(0).uniform(0.2, 0.8, (3, len(self.loss.names)))
            values = self.loss.batch(self.loss.space.from_unit(self.region().pull_in(points)))
            own["own_code"] = [f"{value:.6g}" for value in values]
        return data_and_model(self.loss.model, self.loss.data) | own

    @property
    def can_simulate(self) -> bool:
        """Whether the model can simulate. A user's model may have only a likelihood."""
        try:
            self.loss.model.simulator(self.loss.data)
        except InputError:
            return False
        return True

    def region(self) -> StableRegion:
        """Where the fits may search."""
        limit = self.search.get("max_oscillation", MAX_OSCILLATION)
        return StableRegion(self.loss.space, self.loss.data.lists, limit)

    def _start_near(self, whole: FitResult, seed: int) -> Array | str:
        """A random start, far enough from the estimate not to bias a refit toward it."""
        if whole.uncertainty is None:
            return "random"
        space, rng = self.loss.space, np.random.default_rng(seed)
        centre = space.to_unit([whole.model.value(name) for name in space.names])
        covariance = WIDENING**2 * np.array(whole.uncertainty.covariance)
        point = rng.multivariate_normal(centre, covariance, check_valid="ignore")
        return space.from_unit(np.abs((point + 1) % 2 - 1))  # reflected into the cube

    def refit(
        self, whole: FitResult, data: RecallData, seed: int, threads: int | None
    ) -> FitResult:
        """Fit a sample of the data with a smaller budget, starting near the estimate `whole`."""
        budget = self.search.get("budget", whole.search["budget"] // 3)
        return self.fit(data, seed, threads, start=self._start_near(whole, seed), budget=budget)

    def fit(self, data: RecallData, seed: int, threads: int | None, **changes: Any) -> FitResult:
        """Fit the same parameters to the same measures of `data`."""
        search: dict[str, Any] = self.search | changes | {"loss": self.loss, "progress": False}
        return fit(self.loss.model, data, seed=seed, threads=threads, **search)


def has_own_code(model: Model, functions: Iterable[Any]) -> bool:
    """Whether a job runs code of the user's, which may be edited before the job resumes."""
    return any(functions) or type(model).__module__.partition(".")[0] != "cmr"


def refuse_columns(names: Iterable[str], columns: str) -> None:
    """Refuse a parameter that has the name of one of the study's `columns`."""
    names = set(names)
    derived = (name + end for name in names for end in ("_se", "_reliability"))
    for name in names & {*columns.split(), *derived}:
        raise InputError(f"this study's tables have a column called {name}; rename that parameter")


def reusable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, with any iterator read into a list."""
    return {
        name: list(value) if isinstance(value, Iterator) else value
        for name, value in options.items()
        if value is not None or name == "max_oscillation"  # for which None lifts the limit
    }


def refuse_start(options: Mapping[str, Any]) -> None:
    if "start" in options:
        raise InputError("these fits choose their own starting points; leave out start")


def restricted(options: Mapping[str, Any], keep: Callable[[str], bool]) -> dict[str, Any]:
    """The options, without the parameters for which `keep` is false."""
    narrowed = dict(options)
    for key in options.keys() & {"free", "bounds", "fixed", "vary"}:
        kept = {
            n: value for n, value in free_mapping(options[key]).items() if n in KEYWORDS or keep(n)
        }
        narrowed[key] = kept if isinstance(options[key], Mapping) else list(kept)
    return narrowed


def example_data(
    model: Model, lists: StudyLists | RecallData, options: Mapping[str, Any], seed: int
) -> RecallData:
    """Simulated recalls of the lists, from which a loss can choose its cells."""
    model = plan_of(model, lists, options.get("free"), options.get("bounds")).model
    return model.simulate(lists, seed=seed, threads=1)


def oscillation(models: Iterable[Model], data: RecallData) -> dict[str, Any]:
    """The models' oscillation indices, as the entry of a result that `StudyResult` reads."""
    return {"oscillation": [model.oscillation(data.lists.width, data.lists) for model in models]}


def whole_record(result: FitResult, data: RecallData) -> dict[str, Any]:
    """A fit's record, with only the last row of its history to save space."""
    record = replace(result, history=result.history[-1:]).to_dict()
    return record | oscillation([result.model], data)


def brief_record(result: FitResult, data: RecallData) -> dict[str, Any]:
    """A fit's free values, loss and starting point."""
    values = {name: result.parameters[name] for name in result.free}
    brief = {"values": values, "loss": result.loss, "start": result.search["start"]}
    return brief | oscillation([result.model], data)


def errors_of(result: FitResult) -> dict[str, float]:
    """Each free parameter's standard error, or NaN if the user's own loss gives none."""
    return result.standard_errors if result.uncertainty else dict.fromkeys(result.free, np.nan)


def criteria(result: FitResult) -> dict[str, float]:
    """The loss, and for a likelihood AIC, BIC and TIC, each NaN where it is withheld."""
    found = {"loss": result.loss}
    for name in ("aic", "bic", "tic") if result.is_likelihood else ():
        try:
            found[name] = getattr(result, name)
        except InputError:
            found[name] = np.nan
    return found
