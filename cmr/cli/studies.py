"""The commands that run studies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmr
from cmr.cli.command import Texts, assignments, literal, names, option
from cmr.cli.data_options import DataOptions
from cmr.cli.fit_options import (
    FitOptions,
    Measures,
    SavedFitOptions,
    SimulationOptions,
    SpaceOptions,
    merged,
    with_fixed,
)
from cmr.cli.output import OutputOptions
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_TASKS

if TYPE_CHECKING:
    from cmr.data import RecallData
    from cmr.studies import StudyResult

_PAPERS_MODELS = "cmr,pure_association,pure_disruption"
_MODELS = f"Names as for --model, or TOML files as for --config. By default {_PAPERS_MODELS}."
_OVER = "A parameter, as noise, noise=0.1:0.5 or noise=0.1,0.2,0.4. Give one or two."
_SPREAD = "How far true values vary, as a share of each search range."
_POOLING = "partial fits a hierarchical model, which shrinks each estimate toward the mean."
_REFIT = "covariance starts each refit near the estimate, and random anywhere."
_BETWEEN = "Estimate the effects of these groups or covariates, as group,age."
_DRAWS = "The most draws when a likelihood is pooled. By default 20,000."
_PRINTED = ("summary", "effects", "intervals", "comparison")
_UNPRINTED_COLUMNS = ("_low", "_high", "_rhat", "_ess")


@dataclass(frozen=True)
class StudyOptions(OutputOptions):
    """The folder for the results, and the processes or cluster that do the work."""

    jobs: Annotated[int | None, option("Processes to use. By default, one a core.", "N")] = None
    scheduler: Annotated[str | None, option("A Dask cluster, as tcp://host:8786.", "ADDRESS")] = (
        None
    )

    def run(
        self,
        name: str,
        study: Callable[..., Any],
        kind: type["StudyResult"],
        *job: Any,
        optional: Sequence[str] = (),
    ) -> None:
        """Run `study` and write its results. `job` lists the options that identify it, data first.

        `optional` names the tables that only some results of this kind have.
        """
        files = ["report.html", "study.json", *(f"{n}.csv" for n in (*kind.TABLES, *optional))]
        with self.folder(f"cmr-{name}", files, job) as folder:
            found = study(checkpoint=folder.checkpoint, jobs=self.jobs, scheduler=self.scheduler)
            tables, page = found.tables(), cmr.report.study_report(found, job[0].context())
            page.save(folder / "report.html", folder.overwrite)
            found.save(folder / "study.json", folder.overwrite)
            for title, table in tables.items():
                cmr.io.write_table(table, folder / f"{title}.csv", overwrite=folder.overwrite)
                if title in _PRINTED:
                    shown = table[[n for n in table if not n.endswith(_UNPRINTED_COLUMNS)]]
                    typer.echo(shown.to_string(index=False, float_format="{:.5g}".format) + "\n")
            for title in set(optional) - set(tables):
                (folder / f"{title}.csv").unlink(missing_ok=True)  # left by a replaced study
            if found.notes:
                typer.echo("\n".join(found.notes))
            if found.failures:
                raise InputError(
                    f"could not do {', '.join(found.failures)}; the results of the rest are written"
                )


def fit_each(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    by: Annotated[Texts, option("Fields to group by. By default subject.", "FIELDS")] = None,
    pooling: Annotated[str, option(_POOLING, "none|partial")] = "none",
    between: Annotated[Texts, option(_BETWEEN, "FIELDS")] = None,
    max_draws: Annotated[int | None, option(_DRAWS, "N")] = None,
) -> None:
    """Fit each subject, or each group of lists.

    Writes report.html, study.json, fits.csv, summary.csv and predictions.csv. Pooling a likelihood
    adds correlations.csv, common.csv for any value that all groups share, and with --between
    effects.csv. The same command resumes.
    """
    data = given.load()
    design = {"by": names(by) or "subject", "pooling": pooling, "between": names(between)}
    arguments: dict[str, Any] = fitting.arguments(data) | design
    study = partial(cmr.studies.fit_each, data=data, max_draws=max_draws, **arguments)
    tables = ("effects", "common", "correlations")
    running.run("fits", study, cmr.studies.GroupFits, given, fitting, design, optional=tables)


def bootstrap(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    samples: Annotated[int, option("Refits, each to a resample of the subjects.", "N")] = 100,
    level: Annotated[float, option("The confidence of the intervals.", "SHARE")] = 0.95,
    refit_from: Annotated[str, option(_REFIT, "covariance|random")] = "covariance",
) -> None:
    """Find how closely the data determine each parameter.

    Writes report.html, study.json, intervals.csv, samples.csv and correlations.csv. The same
    command resumes.
    """
    data = given.load()
    arguments = fitting.arguments(data)
    arguments |= {"samples": samples, "level": level, "refit_from": refit_from}
    study = partial(cmr.studies.bootstrap, data=data, **arguments)
    running.run("bootstrap", study, cmr.studies.Bootstrap, given, fitting, samples, refit_from)


def recover(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    saved: SavedFitOptions,
    samples: Annotated[int, option("Experiments to simulate and fit.", "N")] = 30,
    spread: Annotated[float, option(_SPREAD, "SHARE")] = 0.25,
) -> None:
    """Simulate these lists from known parameters, and see whether fits recover them.

    Writes report.html, study.json, recovery.csv and summary.csv. The same command resumes.
    """
    data = given.load()
    if (fitted := saved.load(fitting.model)) is None:
        arguments = fitting.arguments(data)
    else:
        kind = "cmr" if fitted.model.name == cmr.CMR.name else fitted.model.name
        arguments = replace(fitting, model=kind).arguments(data)
        asked = arguments["model"]
        for name in sorted(asked.parameters.keys() - fitted.parameters.keys() - asked.held):
            raise InputError(f"the fit has no {name} to recover; fit with the same --vary first")
        fixed = {name: asked.parameters[name] for name in asked.held}
        arguments["model"] = with_fixed(fitted.model, fixed, data)
        arguments["model"].check(data.lists)
        arguments.setdefault("free", [name for name in fitted.free if name not in asked.held])
        kept = {name: ends for name, ends in fitted.bounds.items() if name in arguments["free"]}
        arguments["bounds"] = kept | arguments.get("bounds", {})
    study = partial(cmr.studies.recover, data=data, samples=samples, spread=spread, **arguments)
    running.run("recovery", study, cmr.studies.Recovery, given, fitting, saved, samples, spread)


def compare(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    models: Annotated[Texts, option(_MODELS, "NAMES")] = None,
    folds: Annotated[int, option("Folds to split each subject's lists into.", "N")] = 5,
) -> None:
    """Compare models by cross-validation, and by information criteria.

    Writes report.html, study.json, comparison.csv, folds.csv and parameters.csv. The same command
    resumes.
    """
    if fitting.model is not None:
        raise InputError("a comparison takes several models; name them with --models")
    data = given.load()
    chosen = names(models or [_PAPERS_MODELS])
    candidates = dict(_candidate(entry, fitting, data) for entry in chosen)
    if len(candidates) < len(chosen):
        raise InputError("two models have the same name; give each a name of its own")
    seeds = {arguments.pop("seed", 0) for arguments in candidates.values()}
    if len(seeds) > 1:
        raise InputError("the models' files give different seeds; choose one with --seed")
    study = partial(cmr.studies.compare, candidates, data, folds, *seeds, threads=fitting.threads)
    running.run("comparison", study, cmr.studies.ModelComparison, given, fitting, chosen, folds)


def _candidate(entry: str, shared: FitOptions, data: "RecallData") -> tuple[str, dict[str, Any]]:
    """One model's name and `fit` keywords. Shared options skip its held parameters."""
    from cmr.fitting.config import fit_arguments, read_settings
    from cmr.models.model import MODELS
    from cmr.studies.comparison import shared_with

    is_file = entry.casefold().endswith(".toml")
    if is_file and shared.config is not None:
        raise InputError(f"give --config or {entry}, not both; copy the shared settings over")
    own = read_settings(entry) if is_file else {"model": entry}
    model = fit_arguments(own, data)["model"]
    common = shared_with(model, shared.settings(), [kind() for kind in MODELS.values()])
    common.pop("model", None)
    common |= replace(shared, threads=None).search()
    return PurePath(entry).stem if is_file else entry, fit_arguments(merged(own, common), data)


def sweep(
    given: DataOptions,
    running: StudyOptions,
    simulating: SimulationOptions,
    over: Annotated[list[str], option(_OVER, "NAME[=VALUES]")],
    steps: Annotated[int, option("Values in a range.", "N")] = 7,
    measure: Measures = None,
) -> None:
    """Show how the measures respond to one or two parameters.

    Writes report.html, study.json and sweep.csv. The same command resumes.
    """
    grid = dict(_swept(text, steps) for text in over)
    if len(grid) < len(over):
        raise InputError("--over names a parameter twice; name it once")
    data = given.load()
    model, measures = simulating.model_for(data), names(measure) or None
    study = partial(
        cmr.studies.sweep, model, data, grid, measures, steps=steps, **simulating.keywords()
    )
    running.run("sweep", study, cmr.studies.Sweep, given, simulating, over, steps, measure)


def _swept(text: str, steps: int) -> tuple[str, Any]:
    import numpy as np

    if "=" not in text.rpartition("]")[2]:
        return text.strip(), None
    [(name, given)] = assignments("--over", [text], "noise=0.1:0.5").items()
    if ":" not in given:
        return name, [literal(part.strip()) for part in given.split(",")]
    try:
        low, high = map(float, given.split(":"))
    except ValueError:
        raise InputError(f"cannot read --over {text}; write it like {name}=0.1:0.5") from None
    return name, np.linspace(low, high, whole_number("steps", steps, 2, MAX_TASKS))


def batch(
    given: DataOptions,
    running: StudyOptions,
    space: SpaceOptions,
    samples: Annotated[int, option("Experiments to simulate.", "N")] = 1000,
) -> None:
    """Simulate summaries from random parameters, for simulation-based inference.

    Writes report.html, study.json, simulations.csv and cells.csv. The same command resumes.
    """
    data = given.load()
    study = partial(cmr.studies.BatchSimulator(data=data, **space.arguments(data)).sample, samples)
    running.run("batch", study, cmr.studies.Simulations, given, space, samples)
