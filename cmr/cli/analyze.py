"""`cmr analyze`."""

from dataclasses import replace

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
    Intrusions that are spelt nearly like a word of their list go to near_misses.csv.
    """
    from cmr.fitting.records import Checkpoint
    from cmr.io import near_misses, write_table

    data = given.load()
    as_typed = replace(given, max_typos=None).load() if given.max_typos else data
    misses = near_misses(as_typed, given.max_typos or 0)
    files = (*_FILES, *["near_misses.csv"] * bool(len(misses)))
    with output.folder("cmr-analysis", files, job=(given, measure)) as folder:
        typer.echo(f"Read {given.name}\n{cmr.analysis.summarize(data)}")
        survey = cmr.report.survey(data, names(measure) or None)
        tables = {"measures.csv": survey.table(), "by_subject.csv": survey.table(by_subject=True)}
        if len(misses):
            tables["near_misses.csv"] = misses
        # It holds no work, but marks the folder as this job's until every file is written.
        Checkpoint(folder.checkpoint, {"data": data.fingerprint(), "measures": measure})
        page = cmr.report.data_page(survey, given.context(), misses)
        page.save(folder / "report.html", folder.overwrite)
        for name, table in tables.items():
            write_table(table, folder / name, overwrite=folder.overwrite)
        if len(misses):
            typer.echo(
                f"\nNear misses: {len(misses):,}, of which {misses['matched'].sum():,} matched"
            )
        for miss in misses.itertuples():
            typer.echo(
                f"  subject {miss.subject}, list {miss.list}: {miss.response!r} for {miss.word!r}, "
                + ("matched" if miss.matched else f"not matched: {miss.why_not}")
            )
        if survey.notes:
            typer.echo("\n" + "\n".join(survey.notes))
