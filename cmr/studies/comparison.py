"""Compare models by k-fold cross-validation, and by AIC and BIC where there is a likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from cmr.data import RecallData
from cmr.errors import InputError
from cmr.fitting import FitResult
from cmr.fitting.result import RESCORE_EFFORT
from cmr.models import Model
from cmr.models.conditions import parse
from cmr.seeds import Seed, seed_number
from cmr.studies.result import StudyResult, frame
from cmr.studies.runner import Record, Runner, derived_seed
from cmr.studies.spec import (
    FitSpec,
    brief_record,
    criteria,
    refuse_start,
    restricted,
    reusable,
    whole_record,
)

if TYPE_CHECKING:
    from pandas import DataFrame

SEARCHES = 3
"""For each fit, by default: one search's local optimum can outweigh what sets models apart."""


@dataclass(frozen=True, repr=False)
class ModelComparison(StudyResult):
    """The result of `compare`.

    Attributes
    ----------
    outcome, remarks
        As in `StudyResult`.
    specs : dict
        Each model's loss and search settings, by name.
    """

    TABLES: ClassVar = {"comparison": "to_frame", "folds": "folds", "parameters": "parameters"}

    specs: dict[str, FitSpec]

    @cached_property
    def fits(self) -> dict[str, FitResult]:
        """Each model's fit to all of the data."""
        records = {name: self.outcome.results.get(_task_name(name, 0)) for name in self.specs}
        return {name: FitResult.from_dict(each) for name, each in records.items() if each}

    def folds(self) -> "DataFrame":
        """A row per model and fold: the training and held-out losses, and the parameters."""
        return frame(
            {"model": each["name"], "fold": each["fold"], "training": each["loss"]}
            | {"held_out": each["held_out"], **each["values"]}
            for each in self.outcome.results.values()
            if "fold" in each
        )

    def held_out(self) -> "DataFrame":
        """(folds, models) held-out losses, for the folds on which every model was scored."""
        scores = self.folds().pivot(index="fold", columns="model", values="held_out")
        return scores.reindex(columns=list(self.specs)).dropna()

    def to_frame(self) -> "DataFrame":
        """A row per model, best first.

        `held_out` is the mean loss over folds. `difference` is its excess over the best model's,
        and `difference_se` that excess's standard error over paired folds. `loss`, `aic` and `bic`
        are those of the fit to all of the data.
        """
        scores = self.held_out()
        excess = scores.sub(scores[scores.mean().idxmin()], axis=0)
        rows = [
            {
                "model": name,
                "free": len(spec.loss.names),
                "held_out": scores[name].mean(),
                "difference": excess[name].mean(),
                "difference_se": excess[name].sem(),
                "folds_won": int((scores[name] == scores.min(axis=1)).sum()),
                **(criteria(self.fits[name]) if name in self.fits else {}),
            }
            for name, spec in self.specs.items()
        ]
        return frame(rows).sort_values("held_out", kind="stable", ignore_index=True)

    def parameters(self) -> "DataFrame":
        """A row per model and free parameter, with its value in the fit to all of the data."""
        rows = [
            (m, name, fit.parameters[name]) for m, fit in self.fits.items() for name in fit.free
        ]
        return frame(rows, ["model", "parameter", "value"])


def compare(
    models: Mapping[str, Model | Mapping[str, Any]],
    data: RecallData,
    folds: int = 5,
    seed: Seed = 0,
    **options: Any,
) -> ModelComparison:
    """Fit each model to all folds but one, from a random start, and score it on that one.

    Every model gets the same folds and the same loss, and one more fit to all of the data.

    Parameters
    ----------
    models : mapping
        From a name to a model, or to keywords of `cmr.fit` with `model` among them.
    data : RecallData
    folds : int
        Each subject's lists are split into so many, as by `RecallData.folds`.
    seed : int, SeedSequence or Generator
    **options
        Those of `cmr.fit` but `start`, and of `Runner`. `free` and `bounds` pass over parameters
        that a model holds or lacks. The loss is the likelihood if every model has one.

    Returns
    -------
    ModelComparison

    Examples
    --------
    >>> import cmr
    >>> full = cmr.LuceCMR(primacy_scale=8)
    >>> data = full.simulate(cmr.StudyLists(list_length=8, n_lists=400))
    >>> models = {"flat": full.hold(primacy_scale=0), "full": full}
    >>> found = compare(models, data, 2, free=["primacy_scale", "learning_rate"], jobs=1)
    >>> found.to_frame()["model"].tolist()
    ['full', 'flat']
    """
    runner, seed = Runner.take(options), seed_number(seed)
    specs = _specs(models, data, {"best_of": SEARCHES} | reusable(options))
    whole_sessions = any(spec.loss.model.runs_sessions for spec in specs.values())
    fold_of = data.folds(folds, seed, whole_sessions=whole_sessions) + 1

    def validate(name: str, fold: int, threads: int) -> Record:
        search = derived_seed(seed, "refit", fold)
        result = specs[name].fit(data[fold_of != fold], search, threads, start="random")
        if not fold:
            return whole_record(result, data)
        # Models share a fold's scoring noise, which steadies their differences.
        noise = derived_seed(seed, "score", fold)
        objective = result.objective_on(data[fold_of == fold], threads=threads)
        held_out = objective.resampled(noise, RESCORE_EFFORT).score()
        return brief_record(result, data) | {"name": name, "fold": fold, "held_out": held_out}

    pairs = [(name, fold) for fold in range(folds + 1) for name in specs]
    tasks = {_task_name(*pair): partial(validate, *pair) for pair in pairs}
    described = [(name, spec.settings()) for name, spec in specs.items()]
    settings = {"study": "comparison", "models": described, "folds": folds, "seed": seed}
    outcome = runner.run(tasks, settings)
    if {fold for name, fold in pairs if _task_name(name, fold) in outcome.failures} >= {*fold_of}:
        name, why = next(iter(outcome.failures.items()))
        raise InputError(f"no fold could be scored for every model. {name}: {why}")
    return ModelComparison(outcome, [n for spec in specs.values() for n in spec.loss.notes], specs)


def _task_name(model: str, fold: int) -> str:
    return f"{model}, fold {fold}" if fold else f"{model}, all lists"


def _specs(models: Any, data: RecallData, shared: dict[str, Any]) -> dict[str, FitSpec]:
    if not isinstance(models, Mapping) or len({str(name) for name in models}) < 2:
        raise InputError("give two or more models by name, as {'full': cmr.CMR(), 'other': ...}")
    given = {
        str(name): reusable(each) if isinstance(each, Mapping) else {"model": each}
        for name, each in models.items()
    }
    for name, own in given.items():
        if not isinstance(own.get("model"), Model):
            raise InputError(f"{name} has no model; give one such as cmr.CMR()")
        for key in own.keys() & {"seed", *Runner.__dataclass_fields__}:
            raise InputError(f"{name} has its own {key}; give one for the whole comparison")
    every = [own["model"] for own in given.values()]
    if not all(model.has_likelihood for model in every):
        shared.setdefault("loss", "curves")
    specs = {}
    for name, own in given.items():
        model = own.pop("model")
        options = shared_with(model, shared, every)
        refuse_start(options | own)
        try:
            specs[name] = FitSpec.of(model, data, options | own)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    losses = [spec.loss.objective.to_dict() for spec in specs.values()]
    if any(each != losses[0] for each in losses):
        raise InputError(
            "the models have different losses, so their scores cannot be compared; give them the "
            "same loss, measures, weights and repeats"
        )
    return specs


def shared_with(model: Model, options: Mapping[str, Any], models: list[Model]) -> dict[str, Any]:
    """The options, less the parameters that `model` holds, or that only the other `models` have."""
    lacking = {name for each in models for name in each.declarations} - model.declarations.keys()
    return restricted(options, lambda name: not (parse(name).base in lacking or model.holds(name)))
