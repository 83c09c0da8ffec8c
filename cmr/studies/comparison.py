"""Compare models by k-fold cross-validation, and by AIC and BIC where there is a likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting import FitResult
from cmr.models import LuceCMR, Model
from cmr.models.parameters import split_name
from cmr.studies.plan import Plan, brief_record, criteria, refuse_start, reusable, whole_record
from cmr.studies.runner import Runner, Study, derived_seed

if TYPE_CHECKING:
    import pandas as pd

SEARCHES = 3
"""For each fit, by default: one search's local optimum can outweigh what sets models apart."""


@dataclass(frozen=True, repr=False)
class ModelComparison(Study):
    """What `compare` found."""

    plans: dict[str, Plan]
    tasks: list[tuple[str, int]]
    """Each task's model and held-out fold, from 1. Fold 0 holds nothing out."""

    @cached_property
    def fits(self) -> dict[str, FitResult]:
        """Each model's fit to all of the data."""
        return {
            self.tasks[task][0]: FitResult.from_dict(record)
            for task, record in self.outcome.results.items()
            if not self.tasks[task][1]
        }

    def folds(self) -> "pd.DataFrame":
        """A row per model and fold: the training and held-out losses, and the parameters."""
        import pandas as pd

        return pd.DataFrame(
            {"model": model, "fold": fold, "training": each["loss"], "held_out": each["held_out"]}
            | each["values"]
            for task, each in self.outcome.results.items()
            for model, fold in [self.tasks[task]]
            if fold
        )

    def held_out(self) -> "pd.DataFrame":
        """(folds, models) held-out losses, for the folds on which every model was scored."""
        scores = self.folds().pivot(index="fold", columns="model", values="held_out")
        return scores.reindex(columns=list(self.plans)).dropna()

    def to_frame(self) -> "pd.DataFrame":
        """A row per model, best first.

        `held_out` is the mean loss over folds. `difference` is its excess over the best model's,
        and `difference_se` that excess's standard error over paired folds. `loss`, `aic` and `bic`
        are those of the fit to all of the data.
        """
        import pandas as pd

        scores = self.held_out()
        excess = scores.sub(scores[scores.mean().idxmin()], axis=0)
        rows = [
            {
                "model": name,
                "free": len(plan.loss.names),
                "held_out": scores[name].mean(),
                "difference": excess[name].mean(),
                "difference_se": excess[name].sem(),
                "folds_won": int((scores[name] == scores.min(axis=1)).sum()),
                **(criteria(self.fits[name]) if name in self.fits else {}),
            }
            for name, plan in self.plans.items()
        ]
        return pd.DataFrame(rows).sort_values("held_out", kind="stable", ignore_index=True)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        rows = [
            (model, name, result.parameters[name])
            for model, result in self.fits.items()
            for name in result.free
        ]
        parameters = pd.DataFrame(rows, columns=["model", "parameter", "value"])
        return {"comparison": self.to_frame(), "folds": self.folds(), "parameters": parameters}

    def _remarks(self) -> list[str]:
        return list(dict.fromkeys(note for p in self.plans.values() for note in p.loss.notes))


def compare(
    models: Mapping[str, Model | Mapping[str, Any]],
    data: RecallData,
    folds: int = 5,
    seed: int = 0,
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
        Each subject's lists are dealt into so many, as by `RecallData.folds`.
    seed : int
    **options
        Those of `cmr.fit` but `start`, and of `Runner`. `free` and `bounds` pass over parameters
        that a model holds or lacks. The loss is the likelihood if every model has one.

    Examples
    --------
    >>> import cmr
    >>> full = cmr.LuceCMR(primacy_scale=8)
    >>> data = full.simulate(RecallData([[]] * 400, list_length=8))
    >>> models = {"flat": full.hold(primacy_scale=0), "full": full}
    >>> found = compare(models, data, 2, free=["primacy_scale", "learning_rate"], jobs=1)
    >>> found.to_frame()["model"].tolist()
    ['full', 'flat']
    """
    runner = Runner.take(options)
    plans = _plans(models, data, {"best_of": SEARCHES} | reusable(options))
    fold_of = data.folds(folds, seed) + 1
    tasks = [(name, fold) for fold in range(folds + 1) for name in plans]
    names = [f"{name}, fold {fold}" if fold else f"{name}, all lists" for name, fold in tasks]
    settings = {
        "study": "comparison",
        "models": [(name, plan.settings()) for name, plan in plans.items()],
        "folds": folds,
        "seed": seed,
    }
    outcome = runner.run(partial(_validate, plans, tasks, fold_of, seed), names, settings)
    spoilt = {tasks[task][1]: task for task in outcome.errors if tasks[task][1]}
    if len(spoilt) == folds:
        why = f"{names[spoilt[1]]}: {outcome.errors[spoilt[1]]}"
        raise InputError(f"no fold could be scored for every model. {why}")
    return ModelComparison(outcome, plans, tasks)


def _plans(models: Any, data: RecallData, shared: dict[str, Any]) -> dict[str, Plan]:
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
    if not all(isinstance(model, LuceCMR) for model in every):
        shared.setdefault("loss", "curves")
    if isinstance(shared.get("free"), str):
        shared["free"] = [shared["free"]]
    known = {name for model in every for name in model.declarations}
    for name in [*shared.get("free", ()), *shared.get("bounds", ())]:
        if split_name(name)[0] not in known:
            raise unknown("parameter", name, sorted(known))

    plans = {}
    for name, own in given.items():
        model = own.pop("model")
        options = shared | {k: _open(shared[k], model) for k in ("free", "bounds") if k in shared}
        refuse_start(options | own)
        try:
            plans[name] = Plan.of(model, data, options | own)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    aims = [plan.loss.to_dict() for plan in plans.values()]
    if any(aim != aims[0] for aim in aims):
        raise InputError(
            "the models have different losses, so their scores cannot be compared; give them the "
            "same loss, measures, weights and repeats"
        )
    return plans


def _open(names: Any, model: Model) -> Any:
    """Those that `model` leaves open. Freeing a held one would undo what defines the model."""
    kept = [
        name
        for name in names
        for base in [split_name(name)[0]]
        if base in model.declarations and not {name, base} & model.held
    ]
    return {name: names[name] for name in kept} if isinstance(names, Mapping) else kept


def _validate(
    plans: dict[str, Plan],
    tasks: list[tuple[str, int]],
    fold_of: Array,
    seed: int,
    task: int,
    threads: int,
) -> dict[str, Any]:
    name, fold = tasks[task]
    plan = plans[name]
    result = plan.refit(plan.data[fold_of != fold], derived_seed(seed, "refit", fold), threads)
    if not fold:
        return whole_record(result)
    # Models share a fold's scoring noise, which steadies their differences.
    noise = derived_seed(seed, "score", fold)
    held_out = result.score(plan.data[fold_of == fold], seed=noise, threads=threads)
    return brief_record(result) | {"held_out": held_out}
