"""`cmr analyze`."""

import typer

import cmr
from cmr.cli.command import names
from cmr.cli.data_options import DataOptions
from cmr.cli.fit_options import Measures
from cmr.cli.output import OutputOptions

_FILES = ("report.html", "measures.csv", "by_subject.csv")


def analyze(given: DataOptions, output: OutputOptions, measure: Measures = None) -> None:
    """Say what a data set holds, and measure it.

    Writes report.html, measures.csv and by_subject.csv, with every measure that the data inform.
    """
    from cmr.fitting.checkpoint import Checkpoint
    from cmr.io import write_table

    data = given.load()
    with output.folder("cmr-analysis", _FILES, job=(given, measure)) as folder:
        typer.echo(f"Read {given.name}\n{cmr.analysis.summarize(data)}")
        survey = cmr.report.survey(data, names(measure) or None)
        tables = {"measures.csv": survey.table(), "by_subject.csv": survey.table(by_subject=True)}
        # It holds no work, but marks the folder as this job's until every file is written.
        Checkpoint(folder.checkpoint, {"data": data.fingerprint(), "measures": measure})
        cmr.report.data_page(survey, given.context()).save(folder / "report.html", folder.overwrite)
        for name, table in tables.items():
            write_table(table, folder / name, overwrite=folder.overwrite)
        if survey.notes:
            typer.echo("\n" + "\n".join(survey.notes))
