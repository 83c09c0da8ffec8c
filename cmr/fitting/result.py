"""A finished fit, and the `fit.json` that records it."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cmr.analysis import Measure
from cmr.data import RecallData, StudyLists
from cmr.errors import InputError
from cmr.fitting import records
from cmr.fitting.likelihood import Likelihood
from cmr.fitting.losses import Loss, join
from cmr.fitting.objective import Objective
from cmr.fitting.space import ParameterSpace, effective
from cmr.fitting.squared_error import SquaredError
from cmr.models import MODELS, Model
from cmr.models.model import FittedUnder
from cmr.models.parameters import Range, Value
from cmr.seeds import Seed

RESCORE_EFFORT = 16
"""A reported loss simulates this many times the search's lists, so that noise adds little to it."""

_KIND = "cmr fit"


@dataclass(frozen=True, repr=False)
class FitResult:
    """What `fit` found, with all that is needed to repeat it.

    Attributes
    ----------
    model : CMR or LuceCMR
        The fitted model. It refuses data with another recall period, or that differ in having
        similarities, until `model.transfer()` is called.
    loss : float
        On the fitted data, with noise that the search never saw.
    bounds : dict
        Each free parameter's search range.
    criterion : dict
        The loss's kind and settings, with the observed curves if it has any.
    search : dict
        The keywords of `fit` that repeat the search.
    data : dict
        The data's fingerprint and number of lists.
    history : list of (evaluations so far, best loss, median loss)
        One for each batch that the search evaluated.
    notes : list of str
        What was left out or changed, and what to watch for.
    software : dict
        Versions, and the instruction set.
    seconds : float
    context : dict
        Anything else to be saved with it, such as the command line's data file and split.
    """

    model: Model
    loss: float
    bounds: dict[str, Range]
    criterion: dict[str, Any]
    search: dict[str, Any]
    data: dict[str, Any]
    history: list[tuple[int, float, float]]
    notes: list[str]
    software: dict[str, str]
    seconds: float = field(compare=False)
    context: dict[str, Any] = field(default_factory=dict)
    functions: list[Measure] = field(default_factory=list, compare=False)
    """The measures that wrap a user's function. A file holds only their names."""

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={self.parameters[name]:.4g}" for name in self.free)
        return f"<FitResult: {type(self.model).__name__}, loss {self.loss:.5g}, {values}>"

    @property
    def parameters(self) -> dict[str, Value]:
        """Every parameter of the model, fitted or not."""
        return dict(self.model.parameters)

    @property
    def free(self) -> list[str]:
        return list(self.bounds)

    @property
    def evaluations(self) -> int:
        return self.history[-1][0]

    @property
    def is_likelihood(self) -> bool:
        """Whether the loss is a negative log-likelihood, so that there is an AIC and a BIC."""
        return self.criterion["kind"] == Likelihood.kind

    @property
    def log_likelihood(self) -> float:
        if not self.is_likelihood:
            raise InputError(
                "this fit minimised squared error, so it has no likelihood and no AIC or BIC; "
                "compare it by cross-validation, or fit LuceCMR with loss='likelihood'"
            )
        return -self.loss

    @property
    def aic(self) -> float:
        return 2 * len(self.free) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """With the number of scored recalls and stops as the sample size."""
        return -2 * self.log_likelihood + len(self.free) * math.log(self.criterion["n_events"])

    def objective_on(
        self,
        data: RecallData | StudyLists,
        model: Model | None = None,
        threads: int | None = None,
    ) -> Objective:
        """The fit's objective, for these data and the fitted model or another."""
        model = model or self.model
        if self.is_likelihood:
            return Likelihood(model, data, threads)
        return SquaredError.from_dict(self.criterion, model, data, threads, self.functions)

    def loss_on(
        self,
        data: RecallData | StudyLists,
        model: Model | None = None,
        threads: int | None = None,
    ) -> Loss:
        """The fit's loss as a function, of those free parameters that these data inform."""
        objective = self.objective_on(data, model, threads)
        model, lists = objective.model, objective.data.lists
        names = effective(model, lists, (n for n in self.bounds if n in model.parameters))
        return join(objective, ParameterSpace(model, lists, {n: self.bounds[n] for n in names}))

    def score(
        self,
        data: RecallData,
        model: Model | None = None,
        seed: Seed = 1,
        threads: int | None = None,
    ) -> float:
        """The fit's loss on other data, such as held-out lists.

        It warns of any fitted measure that these data cannot inform, which is left out.

        Parameters
        ----------
        data : RecallData
        model : Model, optional
            A model to score in place of the fitted one.
        seed : int, SeedSequence or Generator
        threads : int, optional

        Returns
        -------
        float
        """
        objective = self.objective_on(data, model, threads)
        for note in () if self.is_likelihood else objective.notes:
            if note not in self.notes:
                warnings.warn(f"This score has fewer measures than the fit. {note}", stacklevel=2)
        return objective.resampled(seed, RESCORE_EFFORT).score()

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        rest = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        return model_record(self.model) | rest | {"history": self.history}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "FitResult":
        """The result that `to_dict` described."""
        model = MODELS[record["model"]](**record["parameters"]).hold(*record["held"])
        conditions = record["fitted_under"] and FittedUnder(**record["fitted_under"])
        plain = {name: record[name] for name in _PLAIN_FIELDS}
        plain["bounds"] = {name: (low, high) for name, (low, high) in plain["bounds"].items()}
        if plain["criterion"]["kind"] == SquaredError.kind and "measures" not in plain["criterion"]:
            plain["criterion"] = _criterion_from_version_1(plain["criterion"], plain["data"])
        return cls(
            model=model.transfer(conditions),
            history=[(count, best, median) for count, best, median in record["history"]],
            **plain,
        )

    def save(self, path: records.PathLike, overwrite: bool = False) -> None:
        """Write JSON. A file that is already there is kept unless `overwrite` is set."""
        records.write(path, _KIND, self.to_dict(), overwrite, indent=1)

    @classmethod
    def load(cls, path: records.PathLike) -> "FitResult":
        """Read what `save` wrote."""
        record = records.read(path, _KIND)
        try:
            return cls.from_dict(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not a whole fit: {cause}") from None


_PLAIN_FIELDS = (
    "loss",
    "bounds",
    "notes",
    "context",
    "search",
    "data",
    "software",
    "seconds",
    "criterion",
)


def model_record(model: Model) -> dict[str, Any]:
    return {
        "model": model.name,
        "parameters": dict(model.parameters),
        "held": sorted(model.held),
        "fitted_under": model.fitted_under and asdict(model.fitted_under),
    }


def _criterion_from_version_1(criterion: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    """Work out what was asked for, which version 1 did not record.

    It split some measures by list length and pooled others. On the fitted data those curves stay
    the target, so that the fit scores as it did.
    """
    observed = [curve["measure"] for curve in criterion["observed"]]
    joined = [
        each | {"where": {k: v for k, v in each["where"].items() if k != "list_length"}}
        for each in observed
    ]
    asked = [
        whole if joined.count(whole) > 1 and not any(criterion["given"]) else each
        for each, whole in zip(observed, joined, strict=True)
    ]
    return criterion | {
        "measures": list({str(each): each for each in asked}.values()),
        "given_for": data["fingerprint"],
        "pools_lengths": True,
    }
