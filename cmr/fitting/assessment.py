"""Everything that a report of a fit shows, as numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmr.analysis import Curve, Measure, measure
from cmr.data import RecallData, StudyLists, as_data
from cmr.errors import InputError
from cmr.fitting.likelihood import Likelihood
from cmr.fitting.result import RESCORE_EFFORT, FitResult
from cmr.fitting.squared_error import SquaredError
from cmr.fitting.targets import default_measures
from cmr.models import CMR, Model

_SEED = 1  # `FitResult.score`'s, so that the two agree


@dataclass(frozen=True)
class Comparison:
    """One measure: as observed, and as the fitted model and Table 1's values give it."""

    observed: Curve
    fitted: Curve
    table_1: Curve | None
    is_target: bool

    @property
    def measure(self) -> Measure:
        return self.observed.measure


@dataclass(frozen=True)
class Scores:
    """The curves' loss on one set of lists. None where it cannot be had."""

    fit: float
    table_1: float | None
    sampling_noise: float | None = None


@dataclass(frozen=True)
class Assessment:
    """A fit beside its data, from `assess`.

    Attributes
    ----------
    result : FitResult
    train, test : RecallData
        The fitted and the held-out lists. `test` is None if no lists were held out.
    comparisons : list of Comparison
        On what was held out, or else on what was fitted.
    train_scores, test_scores : Scores
        A likelihood fit is scored here on the main measures, which it did not aim at.
    likelihoods : dict
        Of a likelihood fit's "train" and "test" lists.
    endings : dict
        The share of `CMR`'s simulated lists that each cause ended.
    notes : list of str
        The fit's notes, and what the held-out lists could not inform.
    """

    result: FitResult
    train: RecallData
    test: RecallData | None
    comparisons: list[Comparison]
    train_scores: Scores
    test_scores: Scores | None
    likelihoods: dict[str, Likelihood]
    endings: dict[str, float]
    notes: list[str]

    @property
    def loss_name(self) -> str:
        """What the scores are."""
        return "χ²" if self.result.criterion.get("chi_square") else "mean squared error"

    def scores(self) -> dict[str, Any]:
        """The fit's own loss on each set, and the curves' scores, as plain values for JSON."""
        held_out = self.test_scores and self.test_scores.fit
        if "test" in self.likelihoods:
            held_out = self.likelihoods["test"].score()
        curves = {
            "train": vars(self.train_scores),
            "held_out": self.test_scores and vars(self.test_scores),
        }
        return {"train": self.result.loss, "held_out": held_out, "curves": curves}


def assess(
    result: FitResult,
    train: RecallData | StudyLists,
    test: RecallData | Iterable[Curve] | None = None,
    threads: int | None = None,
) -> Assessment:
    """Simulate a fit, and score it beside Table 1 and beside sampling noise.

    Arguments are as in `fit_report`.
    """
    if not isinstance(result, FitResult):
        raise InputError(f"result must be what cmr.fit returns, not a {type(result).__name__}")
    train = as_data(train)
    if not train.has_fingerprint(result.data["fingerprint"]):
        raise InputError("train is not the data that were fitted; give those, then the held-out")
    model, is_likelihood = result.model, result.is_likelihood
    on_train = _curves(result, train, threads)
    if test is None:
        lists, loss, observed = train, on_train, _with_main_measures(on_train, train)
    elif isinstance(test, RecallData):
        try:
            lists, loss = test, _curves(result, test, threads)
        except InputError as error:
            # The search is over by now, and its result is still worth having.
            alone = assess(result, train, None, threads)
            note = f"The held-out lists could not be scored: {error}."
            return replace(alone, notes=[*alone.notes, note])
        observed = _with_main_measures(loss, test)
    else:
        lists, observed = train, _checked_curves(test, on_train.measures)
        loss = _given(on_train, observed)

    measures = [curve.measure for curve in observed]
    fitted, endings = _simulate(model, loss, measures)
    # Table 1's values lean on similarities, and have no likelihood.
    has_table_1 = lists.similarity is not None
    table_1 = _simulate(CMR(), loss, measures)[0] if has_table_1 else {}
    scores = Scores(_distance(loss, fitted), _distance(loss, table_1) if has_table_1 else None)
    if test is None:
        train_scores = scores if is_likelihood else replace(scores, fit=result.loss)
    else:
        scores = replace(scores, sampling_noise=_sampling_noise(loss, on_train))
        train_scores = Scores(
            _score(model, on_train) if is_likelihood else result.loss,
            _score(CMR(), on_train) if has_table_1 else None,
        )

    halves = {"train": train} | ({"test": test} if isinstance(test, RecallData) else {})
    targets = [] if is_likelihood else [t.observed.measure for t in loss.targets if t.weight]
    return Assessment(
        result=result,
        train=train,
        test=halves.get("test"),
        comparisons=[
            Comparison(curve, fitted[each], table_1.get(each), each in targets)
            for curve, each in zip(observed, measures, strict=True)
        ],
        train_scores=train_scores,
        test_scores=None if test is None else scores,
        likelihoods={name: Likelihood(model, halves[name]) for name in halves if is_likelihood},
        endings=endings,
        notes=list(dict.fromkeys([*result.notes, *on_train.notes, *loss.notes])),
    )


def _curves(result: FitResult, data: RecallData, threads: int | None) -> SquaredError:
    """The fit's squared error, or else the main measures', with the effort of a reported score."""
    objective = result.objective_on(data, threads=threads)
    if not isinstance(objective, SquaredError):
        objective = SquaredError(result.model, data, threads=threads)
    return objective.resampled(_SEED, RESCORE_EFFORT)


def _given(fitted: SquaredError, curves: list[Curve]) -> SquaredError:
    """The same error, with those of `curves` that are of fitted measures as its targets."""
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
    )


def _checked_curves(given: Any, fitted: list[Measure]) -> list[Curve]:
    curves = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(curve, Curve) for curve in curves):
        raise InputError("test must be the held-out RecallData or a list of Curves; see cmr.load")
    if not any(curve.measure in fitted for curve in curves):
        labels = ", ".join(each.label for each in fitted)
        raise InputError(f"no curve in test is of a fitted measure; give any of {labels}")
    return curves


def _with_main_measures(loss: SquaredError, data: RecallData) -> list[Curve]:
    """The loss's curves, then the other main ones, which show what the fit generalises to."""
    if not data.recalls.any():
        return loss.observed
    shown = {(each.name, each.where) for each in loss.measures}
    others = [*default_measures(data), measure("recall_count")]
    return loss.observed + [
        each(data)
        for each in others
        if (each.name, each.where) not in shown and not each.why_not(data)
    ]


def _simulate(
    model: Model, loss: SquaredError, measures: Iterable[Measure]
) -> tuple[dict[Measure, Curve], dict[str, float]]:
    """The model's curves on the loss's lists and noise, and what ended its recall."""
    simulated = model.simulate(loss.data, loss.repeats, loss.seed, loss.threads)
    endings = {}
    if isinstance(model, CMR):
        causes, counts = np.unique(model.endings(simulated), return_counts=True)
        endings = dict(zip(causes.tolist(), (counts / len(simulated)).tolist(), strict=True))
    return {each: each(simulated) for each in measures}, endings


def _distance(loss: SquaredError, curves: dict[Measure, Curve]) -> float:
    return loss.distance(curves[each] for each in loss.measures)


def _score(model: Model, loss: SquaredError) -> float:
    return _distance(loss, _simulate(model, loss, loss.measures)[0])


def _sampling_noise(on_test: SquaredError, on_train: SquaredError) -> float | None:
    """Half the loss between the two halves, each of which brings an equal share of noise."""
    others = dict(zip(on_train.measures, on_train.observed, strict=True))
    curves = []
    for curve in on_test.observed:
        other = others.get(curve.measure, curve).mean
        if np.shape(other) != np.shape(curve.mean):
            return None
        curves.append(replace(curve, mean=np.where(np.isnan(other), curve.mean, other)))
    return on_test.distance(curves) / 2
