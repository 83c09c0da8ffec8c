"""`cmr fit-each`, `bootstrap`, `recover` and `compare`."""

import re
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

import cmr
from cmr.cli.command import names, option
from cmr.cli.data_options import DataOptions
from cmr.cli.fit_options import FitOptions, Transfer, saved_fit, with_fixed
from cmr.cli.studies_options import StudyOptions
from cmr.errors import InputError

if TYPE_CHECKING:
    from cmr.data import RecallData


def fit_each(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    by: Annotated[
        list[str] | None, option("Per-list fields to group by. By default subject.", "FIELDS")
    ] = None,
) -> None:
    """Fit each subject, or each group of lists, on its own.

    Writes report.html, study.json, fits.csv and summary.csv. The same command resumes.
    """
    data = given.load()
    fields = names(by) or "subject"
    study = partial(cmr.studies.fit_each, data=data, by=fields, **fitting.arguments(data))
    running.run("fits", study, given, (fitting, fields), ("fits", "summary"), "summary")


def bootstrap(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    samples: Annotated[int, option("Refits, each to a resample of the subjects.", "N")] = 100,
    level: Annotated[float, option("The confidence of the intervals.", "SHARE")] = 0.95,
) -> None:
    """Find how closely the data determine each parameter.

    Writes report.html, study.json, intervals.csv, samples.csv and correlations.csv. The same
    command resumes.
    """
    data = given.load()
    arguments = fitting.arguments(data)
    study = partial(cmr.studies.bootstrap, data=data, samples=samples, level=level, **arguments)
    tables = ("intervals", "samples", "correlations")
    running.run("bootstrap", study, given, (fitting, samples), tables, "intervals")


def recover(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    samples: Annotated[int, option("Experiments to simulate and fit.", "N")] = 30,
    spread: Annotated[
        float, option("How far true values stray, as a share of each search range.", "SHARE")
    ] = 0.25,
    parameters: Annotated[
        str | None, option("A fit.json to draw the true values around.", "FILE")
    ] = None,
    transfer: Transfer = False,
) -> None:
    """Simulate these lists from known parameters, and fit them back.

    Writes report.html, study.json, recovery.csv and summary.csv. The same command resumes.
    """
    data = given.load()
    if parameters is None:
        arguments = fitting.arguments(data)
    else:
        fitted = saved_fit(parameters, fitting.model, transfer)
        kind = "luce" if isinstance(fitted.model, cmr.LuceCMR) else "cmr"
        arguments = replace(fitting, model=kind).arguments(data)
        asked = arguments["model"]
        for name in sorted(asked.parameters.keys() - fitted.parameters.keys() - asked.held):
            raise InputError(
                f"{parameters} has no {name} to recover; fit with the same --vary first"
            )
        fixed = {name: asked.parameters[name] for name in asked.held}
        arguments["model"] = with_fixed(fitted.model, fixed, data)
        arguments["model"].check_data(data)
        arguments.setdefault("free", [name for name in fitted.free if name not in asked.held])
        kept = {name: ends for name, ends in fitted.bounds.items() if name in arguments["free"]}
        arguments["bounds"] = kept | arguments.get("bounds", {})
    study = partial(cmr.studies.recover, data=data, samples=samples, spread=spread, **arguments)
    job = (fitting, samples, spread, parameters)
    running.run("recovery", study, given, job, ("recovery", "summary"), "summary")


def compare(
    given: DataOptions,
    running: StudyOptions,
    fitting: FitOptions,
    models: Annotated[
        list[str] | None,
        option(
            "Names as for --model, or TOML files as for --config. By default "
            "cmr,pure_association,pure_disruption.",
            "NAMES",
        ),
    ] = None,
    folds: Annotated[int, option("Folds to deal each subject's lists into.", "N")] = 5,
) -> None:
    """Compare models by cross-validation, and by AIC and BIC.

    Writes report.html, study.json, comparison.csv, folds.csv and parameters.csv. The same command
    resumes.
    """
    if fitting.model is not None:
        raise InputError("a comparison takes several models; name them with --models")
    data = given.load()
    chosen = names(models) or ["cmr", "pure_association", "pure_disruption"]
    candidates, seeds = {}, set()
    for entry in chosen:
        name, arguments = _candidate(entry, fitting, data)
        if name in candidates:
            raise InputError(f"two models are called {name}; give each a name of its own")
        seeds.add(arguments.pop("seed"))
        del arguments["threads"]
        candidates[name] = arguments
    if len(seeds) > 1:
        raise InputError("the models' files give different seeds; choose one with --seed")
    study = partial(
        cmr.studies.compare, candidates, data, folds, seeds.pop(), threads=fitting.threads
    )
    tables = ("comparison", "folds", "parameters")
    running.run("comparison", study, given, (fitting, chosen, folds), tables, "comparison")


def _candidate(entry: str, shared: FitOptions, data: "RecallData") -> tuple[str, dict[str, Any]]:
    """One model's name and keywords of `fit`. What all share cannot change what defines it."""
    from cmr.models import MODELS
    from cmr.models.parameters import split_name

    is_file = entry.casefold().endswith(".toml")
    if is_file and shared.config is not None:
        raise InputError(f"give --config or {entry}, not both; copy the shared settings over")
    own: dict[str, Any] = {"config": entry} if is_file else {"model": entry}
    model = FitOptions(**own).arguments(data)["model"]
    others = {name for each in MODELS.values() for name in each.declarations}
    closed = model.held | (others - model.declarations.keys())

    def is_open(text: str) -> bool:
        return re.split(r"[=\[]", text)[0].strip() not in closed

    flags = {flag: names(getattr(shared, flag)) for flag in ("free", "vary", "fix")}
    flags["bounds"] = shared.bounds or []
    own |= {flag: list(filter(is_open, texts)) for flag, texts in flags.items()}
    if shared.free and not own["free"]:
        raise InputError(f"{entry} holds or lacks every parameter in --free; name one that it has")
    arguments = replace(shared, **own).arguments(data)
    if shared.config is not None:
        named = [
            *arguments.get("free", ()),
            *dict(arguments["model"].parameters.items() - model.parameters.items()),
        ]
        for name in (name for name in named if split_name(name)[0] in model.held):
            raise InputError(
                f"{shared.config} changes {name}, which defines {entry}; use --free or --fix"
            )
    return PurePath(entry).stem if is_file else entry, arguments
