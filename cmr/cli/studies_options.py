"""What the commands that run studies share: where they run, and what they write."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmr
from cmr.cli.command import option
from cmr.cli.data_options import DataOptions
from cmr.cli.output import OutputOptions

if TYPE_CHECKING:
    from cmr.studies import Study


@dataclass(frozen=True)
class StudyOptions(OutputOptions):
    """The folder for the results, and the processes or cluster that do the work."""

    jobs: Annotated[int | None, option("Processes to use. By default, one a core.", "N")] = None
    scheduler: Annotated[
        str | None, option("Run on this Dask cluster, as tcp://host:8786.", "ADDRESS")
    ] = None

    def run(
        self,
        name: str,
        study: Callable[..., "Study"],
        given: DataOptions,
        job: object,
        tables: tuple[str, ...],
        shown: str | None,
    ) -> None:
        """Run `study`, write its report, record and `tables`, and print the one that is `shown`."""
        from cmr.io import write_table

        files = ["report.html", "study.json", *(f"{table}.csv" for table in tables)]
        with self.folder(f"cmr-{name}", files, job=(given, job)) as folder:
            running: dict[str, Any] = {"jobs": self.jobs, "scheduler": self.scheduler}
            found = study(checkpoint=folder.checkpoint, **running)
            # All is made before anything is written, so that an interruption can still resume.
            made, page = found.tables(), cmr.report.study_report(found, given.context())
            page.save(folder / "report.html", folder.overwrite)
            found.save(folder / "study.json", folder.overwrite)
            for table in tables:
                write_table(made[table], folder / f"{table}.csv", overwrite=folder.overwrite)
            if shown:
                typer.echo(made[shown].to_string(index=False, float_format="{:.5g}".format))
            if found.notes:
                typer.echo("\n" + "\n".join(found.notes))
