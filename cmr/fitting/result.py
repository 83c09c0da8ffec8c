"""A finished fit, and the `fit.json` that records it."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr.data import RecallData, StudyLists, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting import printing, records
from cmr.fitting.contrasts import Contrast, contrast
from cmr.fitting.losses import Loss, recorded_loss, recorded_objective
from cmr.fitting.objective import Likelihood, Objective
from cmr.fitting.search import RESCORE_EFFORT
from cmr.fitting.space import bound_reached, effective
from cmr.fitting.uncertainty import Uncertainty
from cmr.models import Model
from cmr.models.parameters import Range
from cmr.notes import Note, listed, of_kind
from cmr.seeds import Seed

if TYPE_CHECKING:
    import pandas as pd

_KIND = "cmr fit"


@dataclass(frozen=True, repr=False)
class FitResult:
    """What `fit` found, with all that is needed to repeat it.

    Attributes
    ----------
    model : Model
        The fitted model. Until `model.transfer()` is called, it refuses data that differ from the
        fitted data in the recall period or in whether they have similarities.
    loss : float
        The loss on the fitted data, simulated with noise that the search never saw.
    loss_error : float or None
        The simulation error of `loss`: 0 for a likelihood, and None in a fit of cmr 0.1.
    bounds : dict
        Each free parameter's search range.
    criterion : dict
        The loss's kind and settings, with the observed curves if it has any.
    search : dict
        The keywords of `fit` that repeat the search.
    data : dict
        The data's fingerprint and number of lists, and the `embedding` that gave any similarities.
    history : list of (evaluations so far, best loss, median loss)
        One for each batch that the search evaluated.
    notes : list of str
        What was left out or changed, and what to watch for.
    software : dict
        Versions, and the instruction set.
    seconds : float
    uncertainty : Uncertainty or None
        What `standard_errors`, `covariance` and `intervals` are computed from.
    functions : list
        Your own measures or loss. A file holds only their names.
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
    loss_error: float | None = None
    uncertainty: Uncertainty | None = None
    functions: list[Any] = field(default_factory=list, compare=False)

    def __repr__(self) -> str:
        return printing.summary(self)

    @property
    def parameters(self) -> dict[str, Any]:
        """Every parameter of the model, fitted or not."""
        return dict(self.model.parameters)

    @property
    def free(self) -> list[str]:
        """The names of the fitted parameters."""
        return list(self.bounds)

    @property
    def departures(self) -> list[str]:
        """How the fit departed from the model's paper, in sentences that suit a methods section."""
        return [*of_kind(self.notes, "departure")]

    @property
    def misses(self) -> list[str]:
        """Where the model is furthest from the fitted data, for up to three measures.

        Misses that chance could explain are left out, so a true model seldom has any.
        """
        return [*of_kind(self.notes, "miss")]

    @property
    def evaluations(self) -> int:
        """How often the search evaluated the loss."""
        return self.history[-1][0] if self.history else 0

    @property
    def covariance(self) -> Array:
        """(free, free): the covariance of the estimates, in the order of `free`."""
        return self._errors.natural_covariance(*self._estimates)

    @property
    def standard_errors(self) -> dict[str, float]:
        """Each free parameter's standard error. On a bound, prefer `intervals`."""
        return dict(zip(self.free, np.sqrt(self.covariance.diagonal()).tolist(), strict=True))

    @property
    def open(self) -> list[str]:
        """The parameters whose 90% interval spans over half of their range, as it is searched."""
        return list(compress(self.free, self._errors.is_open(*self._estimates)))

    def intervals(self, level: float = 0.9) -> dict[str, Range]:
        """Confidence intervals of the free parameters.

        Returns
        -------
        dict
            From each name to (low, high). An interval stops at the search range, so an estimate
            on a bound has a one-sided interval.
        """
        ends = self._errors.intervals(*self._estimates, level).tolist()
        return {name: (low, high) for name, (low, high) in zip(self.free, ends, strict=True)}

    def contrast(self, name: str, other: str | float = 0.0, level: float = 0.9) -> Contrast:
        """The difference between two values, with its standard error, interval and p value.

        A contrast between groups is refused if too few subjects inform it.

        Parameters
        ----------
        name : str
            A parameter, level or slope.
        other : str or float
            The name or the number to subtract. A value that was not fitted counts as a number.
        level : float
            The confidence of the interval.

        Examples
        --------
        >>> import cmr
        >>> subject = np.arange(12).repeat(20)
        >>> lists = StudyLists(10, subject=subject, fields={"group": subject % 2})
        >>> names = ["encoding_drift_rate[group=1]", "encoding_drift_rate"]
        >>> data = cmr.LuceCMR(**{names[0]: 0.4}).simulate(lists, seed=0)
        >>> cmr.fit(cmr.LuceCMR(), data, free=names).contrast(*names).p < 0.05
        True
        """
        return contrast(self, name, other, level)

    def describe(self, name: str) -> str:
        """One free parameter's estimate as text, with no more digits than the data support.

        Returns
        -------
        str
            Such as "0.752 ± 0.091", "open (0 to 0.6)" or "upper bound (860 to 1000)".
        """
        if name not in self.bounds:
            raise unknown("free parameter", name, self.free)
        return printing.estimate(self, name)

    def to_frame(self, level: float = 0.9) -> "pd.DataFrame":
        """A table with a row per free parameter.

        Parameters
        ----------
        level : float
            The confidence of the intervals.

        Returns
        -------
        DataFrame
            The columns are parameter, estimate, se, low, high, open and bound.
        """
        import pandas as pd

        errors, intervals, left_open = self.standard_errors, self.intervals(level), self.open
        rows = [
            (n, x, errors[n], *intervals[n], n in left_open, bound_reached(x, self.bounds[n]))
            for n, x in zip(self.free, self._estimates[0], strict=True)
        ]
        columns = ["parameter", "estimate", "se", "low", "high", "open", "bound"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def _estimates(self) -> tuple[Array, list[Range]]:
        return np.array([self.model.value(name) for name in self.free]), [*self.bounds.values()]

    @property
    def _errors(self) -> Uncertainty:
        if self.uncertainty is None:
            raise InputError(
                "this fit has no standard errors: it is from cmr 0.1, or its notes say why; fit "
                "again, or use the bootstrap"
            )
        return self.uncertainty

    @property
    def is_likelihood(self) -> bool:
        """Whether the loss is a negative log-likelihood, so that there is an AIC and a BIC."""
        return self.criterion["kind"] == Likelihood.kind

    @property
    def log_likelihood(self) -> float:
        """The maximum that a likelihood fit reached."""
        if not self.is_likelihood:
            raise InputError(
                "this fit minimised another loss, so it has no likelihood and no AIC or BIC; "
                "compare it by cross-validation, or fit LuceCMR with loss='likelihood'"
            )
        return -self.loss

    @property
    def aic(self) -> float:
        """Akaike's information criterion, of a likelihood fit.

        AIC assumes independent recalls, so it would find false effects between subjects. It is
        therefore withheld if a free parameter differs only between subjects. Use `tic` instead.
        """
        return self._penalised("AIC", 2)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with the scored recalls and stops as the sample.

        BIC is withheld in the same cases as `aic`.
        """
        return self._penalised("BIC", math.log(self.criterion.get("n_events", 1)))

    @property
    def tic(self) -> float:
        """Takeuchi's information criterion: `aic`, with tr(H·V) as the count of parameters.

        H is the curvature of the likelihood, and V is the estimates' covariance. Unlike AIC, TIC
        allows for subjects who differ.
        """
        deviance, count = -2 * self.log_likelihood, self._errors.effective_parameters
        if count is None:
            raise InputError(
                "this fit has no TIC: it is from an earlier release, or it compares groups of too "
                "few subjects"
            )
        return deviance + 2 * count

    def _penalised(self, name: str, penalty: float) -> float:
        deviance = -2 * self.log_likelihood
        for note in of_kind(self.notes, "between_subjects"):
            raise InputError(
                f"{name} takes recalls as independent, so it would mislead about "
                f"{listed(note.names[:3])}, which differs only between subjects; use result.tic"
            )
        return deviance + penalty * len(self.free)

    def objective_on(
        self,
        data: RecallData | StudyLists,
        model: Model | None = None,
        threads: int | None = None,
    ) -> Objective:
        """The fit's objective, for these data and the fitted model or another.

        Parameters
        ----------
        model : Model, optional
            By default the fitted one.
        """
        return recorded_objective(
            self.criterion, self.functions, model or self.model, data, threads
        )

    def loss_on(
        self,
        data: RecallData | StudyLists,
        model: Model | None = None,
        threads: int | None = None,
    ) -> Loss:
        """The fit's `Loss` on these data, without any free parameter that they cannot inform.

        Parameters
        ----------
        model : Model, optional
            By default the fitted one.
        """
        model, lists = model or self.model, study_lists_of(data)
        names = effective(model, lists, (n for n in self.bounds if n in model.parameters))
        free = {name: self.bounds[name] for name in names}
        loss = recorded_loss(self.criterion, self.functions, model, data, threads, free)
        loss.notes[:0] = of_kind(self.notes, "held", "departure") if model == self.model else []
        return loss

    def score(
        self,
        data: RecallData,
        model: Model | None = None,
        seed: Seed = 1,
        threads: int | None = None,
    ) -> float:
        """The fit's loss on other data, such as held-out lists.

        A fitted measure that these data cannot inform is left out, with a warning.

        Parameters
        ----------
        model : Model, optional
            A model to score in place of the fitted one.
        """
        objective = self.objective_on(data, model, threads)
        for note in of_kind(objective.notes, "left_out"):
            is_fitted = records.has_fingerprint(objective.data, self.data["fingerprint"])
            if note not in self.notes and not is_fitted:
                warnings.warn(f"This score has fewer measures than the fit. {note}", stacklevel=2)
        return objective.resampled(seed, RESCORE_EFFORT).score()

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        rest = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        errors: dict[str, Any] = {"uncertainty": None}
        if self.uncertainty is not None:
            # All but the last are for readers of the file: they follow from it.
            errors = {
                "standard_errors": self.standard_errors,
                "intervals": {name: list(ends) for name, ends in self.intervals().items()},
                "open": self.open,
                "covariance": self.covariance.tolist(),
                "uncertainty": asdict(self.uncertainty),
            }
        last: dict[str, Any] = {"loss_error": self.loss_error, "history": self.history}
        notes = [note if isinstance(note, Note) else Note(note) for note in self.notes]
        last["note_kinds"] = [(note.kind, note.names) for note in notes]
        first = records.model_record(self.model) | {"departures": self.departures}
        return first | errors | rest | last

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "FitResult":
        """The result that `to_dict` described."""
        record = records.upgrade(record)
        plain = {name: record[name] for name in _PLAIN_FIELDS}
        plain["bounds"] = {name: (low, high) for name, (low, high) in plain["bounds"].items()}
        notes = zip(record["notes"], record["note_kinds"], strict=True)
        plain["notes"] = [Note(text, *kind) for text, kind in notes]
        return cls(
            model=records.model_from_record(record),
            history=[(count, best, median) for count, best, median in record["history"]],
            loss_error=record["loss_error"],
            uncertainty=record["uncertainty"] and Uncertainty(**record["uncertainty"]),
            **plain,
        )

    def save(self, path: records.PathLike, overwrite: bool = False) -> None:
        """Write the fit as JSON.

        Parameters
        ----------
        overwrite : bool
            Replace a file that is already there.
        """
        records.write(path, _KIND, self.to_dict(), overwrite, indent=1)

    @classmethod
    def load(cls, path: records.PathLike) -> "FitResult":
        """Read a fit that this release or an earlier one saved."""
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
