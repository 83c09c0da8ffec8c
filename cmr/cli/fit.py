"""`cmr fit` and `cmr demo`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmr
from cmr.cli.command import option
from cmr.cli.data_options import DataOptions
from cmr.cli.fit_options import FitOptions, SearchOptions
from cmr.cli.output import Folder, OutputOptions
from cmr.errors import InputError

if TYPE_CHECKING:
    from cmr.data import RecallData
    from cmr.models import Model
    from cmr.report import Assessment

_FILES = ("report.html", "fit.json")

_NO_PERIOD = (
    "The data state no recall period, so each list runs to the step limit, which is many times "
    "slower. If the experiment had one, give --recall-period MS."
)


def fit(
    given: DataOptions,
    output: OutputOptions,
    fitting: FitOptions,
    all_lists: Annotated[
        bool, option("Fit every list, and hold none out.", None, "--all-lists")
    ] = False,
) -> None:
    """Fit a model to half of the lists and score it on the rest.

    Writes report.html and fit.json. After an interruption, the same command resumes.
    """
    data = given.load()
    if not data.recalls.any():
        raise InputError(f"these lists of {given.name} have no recalls to fit; check the file")
    arguments = fitting.arguments(data)
    split_seed = None if all_lists else arguments["seed"]
    train, test = (data, None) if all_lists else _split(data, arguments["model"], split_seed)
    with output.folder("cmr-fit", _FILES, job=(train.fingerprint(), fitting)) as folder:
        typer.echo(data.account)
        typer.echo(f"Fitting {len(train):,} of the {len(data):,} lists in {given.name}")
        if arguments["model"].has_times and data.recall_period is None and not given.recall_period:
            typer.echo(_NO_PERIOD, err=True)
        result = cmr.fit(data=train, checkpoint=folder.checkpoint, **arguments)
        assessment = cmr.report.assess(result, train, test, threads=fitting.threads)
        _save(assessment, given.context() | {"split_seed": split_seed}, folder)


def _split(data: "RecallData", model: "Model", seed: Any) -> tuple["RecallData", "RecallData"]:
    if model.runs_sessions:
        model.check(data.lists)
        if not data.lists.sessions.any():
            raise InputError("these data are one session, which cannot be split; give --all-lists")
    return data.split(seed, whole_sessions=model.runs_sessions)


def demo(output: OutputOptions, searching: SearchOptions) -> None:
    """Fit CMR to curves from Polyn et al. (2009). Needs no files or network.

    Writes report.html and fit.json.
    """
    from cmr.demo import CREDIT, polyn_curves, polyn_lists

    with output.folder("cmr-demo", _FILES, job=searching) as folder:
        lists = polyn_lists()
        train, test = polyn_curves(moments=True)
        typer.echo(f"Fitting summary curves of Polyn et al. (2009) on {len(lists)} generated lists")
        result = cmr.fit(
            cmr.CMR(), lists, measures=train, checkpoint=folder.checkpoint, **searching.search()
        )
        assessment = cmr.report.assess(result, lists, test, threads=searching.threads)
        _save(assessment, {"data": "Polyn et al. (2009)", "about": CREDIT}, folder)


def _save(assessment: "Assessment", context: dict[str, Any], folder: Folder) -> None:
    """Write the report and the fit, and print the summary."""
    result = replace(assessment.result, context=context | {"scores": assessment.scores()})
    assessment = replace(assessment, result=result)
    page = cmr.report.fit_page(assessment)
    page.save(folder / "report.html", folder.overwrite)
    result.save(folder / "fit.json", folder.overwrite)
    typer.echo(cmr.report.fit_summary(assessment))
