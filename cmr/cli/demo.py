"""`cmr demo`."""

import typer

import cmr
from cmr.cli.fit import FIT_FILES, save_fit
from cmr.cli.fit_options import SearchOptions
from cmr.cli.output import OutputOptions


def demo(output: OutputOptions, searching: SearchOptions) -> None:
    """Fit CMR to curves from Polyn et al. (2009). Needs no files or network.

    Writes report.html and fit.json.
    """
    from cmr.demo import CREDIT, polyn_curves, polyn_lists

    with output.folder("cmr-demo", FIT_FILES, job=searching) as folder:
        lists = polyn_lists()
        train, test = polyn_curves()
        targets = [curve for curve in train if curve.measure in cmr.analysis.DEFAULT_MEASURES]
        typer.echo(f"Fitting summary curves of Polyn et al. (2009) on {len(lists)} generated lists")
        result = cmr.fit(
            cmr.CMR(), lists, measures=targets, checkpoint=folder.checkpoint, **searching.search()
        )
        assessment = cmr.report.assess(result, lists, test, threads=searching.threads)
        save_fit(assessment, {"data": "Polyn et al. (2009)", "about": CREDIT}, folder)
