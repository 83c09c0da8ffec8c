"""The `cmr` command. Its modules import NumPy and the rest only once a command runs."""

import signal
import sys
from typing import Annotated

import typer

from cmr import __version__, instruction_set
from cmr.cli.analyze import analyze
from cmr.cli.command import as_command, terminate
from cmr.cli.fit import demo, fit
from cmr.cli.simulate import simulate
from cmr.cli.studies import batch, bootstrap, compare, fit_each, recover, sweep

COMMANDS = (demo, analyze, fit, simulate, fit_each, bootstrap, recover, compare, sweep, batch)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _function in COMMANDS:
    app.command()(as_command(_function))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cmr {__version__} ({instruction_set} kernels)")
        raise typer.Exit


@app.callback()
def _cmr(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Simulate, analyse and fit the Context Maintenance and Retrieval model of free recall."""


def main() -> None:
    """Run the command line."""
    # A terminal that lacks Greek letters must not end a finished fit with an error.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, terminate)
    app(prog_name="cmr")
