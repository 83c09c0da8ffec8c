"""Everything that a report of a fit shows, as numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from cmr.analysis import Curve, Measure
from cmr.analysis.agreement import Comparison
from cmr.data import RecallData, StudyLists, as_data
from cmr.errors import InputError
from cmr.fitting.checks import observed_curves, unchecked
from cmr.fitting.objective import Likelihood
from cmr.fitting.records import has_fingerprint
from cmr.fitting.result import FitResult
from cmr.fitting.search import RESCORE_EFFORT
from cmr.fitting.squared_error import SquaredError
from cmr.models import CMR, Model
from cmr.notes import of_kind

_SEED = 1  # `FitResult.score`'s, so that the two agree


@dataclass(frozen=True)
class Scores:
    """The loss of the curves on one set of lists. A score is None if it cannot be computed."""

    fit: float
    reference: float | None
    sampling_noise: float | None = None
    """What a perfect model would score on these lists."""


@dataclass(frozen=True)
class Assessment:
    """A fit beside its data, from `assess`.

    Attributes
    ----------
    result : FitResult
    train, test : RecallData
        The fitted and the held-out lists. `test` is None if no lists were held out.
    comparisons : list of Comparison
        The model beside the held-out lists, or beside the fitted lists if none were held out.
    train_scores, test_scores : Scores
        A likelihood fit is scored here on the main measures, which were not fitted. None if
        the model cannot simulate.
    reference_name : str
        The published values that the fit is scored beside, such as "Table 1".
    likelihoods : dict
        For a likelihood fit, the likelihoods of the "train" and "test" lists.
    endings : dict
        The share of simulated lists that ended for each cause, if the model reports causes.
    notes : list of str
        The fit's notes, except departures and misses, and any measures that could not be scored.
    """

    result: FitResult
    train: RecallData
    test: RecallData | None
    comparisons: list[Comparison]
    train_scores: Scores | None
    test_scores: Scores | None
    reference_name: str
    likelihoods: dict[str, Likelihood]
    endings: dict[str, float]
    notes: list[str]

    @property
    def fits_curves(self) -> bool:
        """Whether the scores are the fit's own loss."""
        return any(each.is_target for each in self.comparisons)

    @property
    def loss_name(self) -> str:
        """The name of the loss that the scores measure."""
        return "χ²" if self.result.criterion.get("chi_square") else "mean squared error"

    @property
    def main_scores(self) -> Scores | None:
        """The held-out scores, or else those of the fitted data."""
        return self.test_scores or self.train_scores

    @property
    def is_held_out(self) -> bool:
        """Whether there are held-out data."""
        return self.test is not None or self.test_scores is not None

    def scores(self) -> dict[str, Any]:
        """The fit's own loss on each set, and the curves' scores, as plain values for JSON."""
        held_out = self.test_scores and self.test_scores.fit
        if "test" in self.likelihoods:
            held_out = self.likelihoods["test"].score()
        reference = self.reference_name.lower().replace(" ", "_")
        curves = {
            half: each
            and {"fit": each.fit, reference: each.reference, "sampling_noise": each.sampling_noise}
            for half, each in (("train", self.train_scores), ("held_out", self.test_scores))
        }
        return {"train": self.result.loss, "held_out": held_out, "curves": curves}


def assess(
    result: FitResult,
    train: RecallData | StudyLists,
    test: RecallData | Iterable[Curve] | None = None,
    threads: int | None = None,
) -> Assessment:
    """Simulate a fit, and score it beside published values and beside sampling noise.

    Arguments are as in `fit_report`.
    """
    if not isinstance(result, FitResult):
        raise InputError(f"result must be what cmr.fit returns, not a {type(result).__name__}")
    train = as_data(train)
    if not has_fingerprint(train, result.data["fingerprint"]):
        raise InputError("train is not the fitted data; give those first, then the held-out data")
    model, is_likelihood = result.model, result.is_likelihood
    shown_apart = of_kind(result.notes, "departure", "miss")
    notes = [note for note in result.notes if note not in shown_apart]
    fits_curves = result.criterion["kind"] == SquaredError.kind
    halves = {"train": train} | ({"test": test} if isinstance(test, RecallData) else {})
    try:
        on_train = _curves(result, train, threads)
    except InputError as error:
        if fits_curves:
            raise
        likelihoods = {name: Likelihood(model, halves[name]) for name in halves if is_likelihood}
        notes = list(dict.fromkeys([*notes, unchecked(error)]))
        return Assessment(
            result, train, halves.get("test"), [], None, None, "", likelihoods, {}, notes
        )
    if test is None:
        loss, observed = on_train, observed_curves(on_train)
    elif isinstance(test, RecallData):
        try:
            loss = _curves(result, test, threads)
        except InputError as error:
            # The search is over by now, and its result is still worth having.
            alone = assess(result, train, None, threads)
            note = f"The held-out lists could not be scored: {error}."
            return replace(alone, notes=[*alone.notes, note])
        observed = observed_curves(loss)
    else:
        observed = _checked_curves(test, on_train.measures)
        loss = _given(on_train, observed)

    measures, drawn = [curve.measure for curve in observed], loss.resampled(_SEED, RESCORE_EFFORT)
    fitted, endings = _simulate(model, drawn, measures)
    published = _published(model)
    try:
        reference = _simulate(published, drawn, measures)[0]
    except InputError:
        # Such as Table 1's values, on data without similarities.
        reference = {}
    train_scores = Scores(
        result.loss if fits_curves else _score(model, on_train),
        _score(published, on_train) if reference else None,
    )
    test_scores = None
    if test is not None:
        of_published = _score(published, loss) if reference else None
        test_scores = Scores(_score(model, loss), of_published, _sampling_noise(loss, on_train))

    targets = [t.observed.measure for t in loss.targets if t.weight and fits_curves]
    repeats = 0 if any(target.is_given for target in loss.targets) else drawn.repeats
    return Assessment(
        result=result,
        train=train,
        test=halves.get("test"),
        comparisons=[
            Comparison(curve, fitted.get(each), reference.get(each), each in targets, repeats)
            for curve, each in zip(observed, measures, strict=True)
        ],
        train_scores=train_scores,
        test_scores=test_scores,
        reference_name=published.defaults_name,
        likelihoods={name: Likelihood(model, halves[name]) for name in halves if is_likelihood},
        endings=endings,
        notes=list(dict.fromkeys([*notes, *on_train.notes, *loss.notes])),
    )


def _curves(result: FitResult, data: RecallData, threads: int | None) -> SquaredError:
    """The squared error to report: the fit's own, or else that of the main measures."""
    if result.criterion["kind"] == SquaredError.kind:
        return cast(SquaredError, result.objective_on(data, threads=threads))
    return SquaredError(result.model, data, threads=threads)


def _given(fitted: SquaredError, curves: list[Curve]) -> SquaredError:
    """A copy of the squared error with `curves` as its targets. Unfitted measures are dropped."""
    weights = {target.observed.measure: target.weight for target in fitted.targets}
    curves = [curve for curve in curves if curve.measure in weights]
    return SquaredError(
        fitted.model,
        fitted.data,
        fitted.repeats,
        fitted.seed,
        fitted.threads,
        measures=curves,
        weights={curve.measure.label: weights[curve.measure] for curve in curves},
        chi_square=fitted.chi_square,
        smooth_errors=fitted.smooth_errors,
        separate_repeats=fitted.separate_repeats,
    )


def _checked_curves(given: Any, fitted: list[Measure]) -> list[Curve]:
    curves = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(curve, Curve) for curve in curves):
        raise InputError("test must be the held-out RecallData or a list of Curves; see cmr.load")
    if not any(curve.measure in fitted for curve in curves):
        labels = ", ".join(each.label for each in fitted)
        raise InputError(f"no curve in test is of a fitted measure; give any of {labels}")
    return curves


def is_split(whole: Measure, others: Iterable[Measure]) -> bool:
    """Whether `others` include the same measure on a subset of this measure's lists."""
    return any(
        set(whole.where) < set(each.where) and replace(each, where=whole.where) == whole
        for each in others
    )


def _published(model: Model) -> Model:
    """The model at its published values, or `CMR` at Table 1 if the model has none."""
    for kind in type(model).__mro__:
        if vars(kind).get("defaults_name"):
            return kind()
    return CMR()


def _simulate(
    model: Model, loss: SquaredError, measures: Iterable[Measure]
) -> tuple[dict[Measure, Curve], dict[str, float]]:
    """Simulate the loss's lists with its noise. Return the curves, and what ended recall."""
    simulated = model.simulate(loss.data, loss.repeats, loss.seed, loss.threads)
    endings = {}
    if (causes := model.endings(simulated)) is not None:
        causes, counts = np.unique(causes, return_counts=True)
        endings = dict(zip(causes.tolist(), (counts / len(simulated)).tolist(), strict=True))
    given = (each for each in measures if model.has_times or not each.needs_times)
    apart = simulated.with_repeats_apart()
    return {each: each(apart) for each in given}, endings


def _score(model: Model, loss: SquaredError) -> float:
    """The model's loss, computed as `FitResult.score` computes it."""
    return loss.on(loss.data, model).resampled(_SEED, RESCORE_EFFORT).score()


def _sampling_noise(on_test: SquaredError, on_train: SquaredError) -> float | None:
    """Estimate the held-out loss that sampling noise alone would cause.

    The loss between the fitted and the held-out lists includes the noise of both. The variance of
    a mean is inversely proportional to its sample size, so the held-out lists cause a fraction
    n_train / (n_train + n_test) of that loss.
    """
    trained = {target.observed.measure: target for target in on_train.targets}
    own = []
    for target in on_test.targets:
        curve = target.observed
        other = trained.get(curve.measure, target)
        if np.shape(other.observed.mean) != np.shape(curve.mean):
            return None
        if target.is_given or other.is_given:
            n_train, n_test = np.max(other.observed.n), np.max(curve.n)
        else:
            n_train, n_test = other.tally.selected.sum(), target.tally.selected.sum()
        share = n_train / (n_train + n_test) if n_train and n_test else 0.5
        gap = np.nan_to_num(other.observed.mean - curve.mean)
        own.append(replace(curve, mean=curve.mean + gap * np.sqrt(share)))
    return on_test.distance(own)
