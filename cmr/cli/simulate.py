"""`cmr simulate`."""

from pathlib import Path
from typing import Annotated

import typer

import cmr
from cmr.cli.command import option
from cmr.cli.data_options import DataOptions
from cmr.cli.fit_options import SimulationOptions
from cmr.cli.output import Overwrite, check_replaceable
from cmr.errors import InputError


def simulate(
    given: DataOptions,
    simulating: SimulationOptions,
    out: Annotated[
        str, option(".csv, .tsv or .xlsx for a psifr table; .h5 for jaxcmr.", "FILE")
    ] = "simulated.csv",
    overwrite: Overwrite = False,
) -> None:
    """Simulate recall of a data set's lists."""
    from cmr.data.study_lists import LOST_SIMILARITY
    from cmr.io import save
    from cmr.io.hdf5 import HDF5_SUFFIXES
    from cmr.io.table_writer import TABLE_SUFFIXES
    from cmr.studies.result import oscillation_notes

    if Path(out).suffix.lower() not in (*TABLE_SUFFIXES, *HDF5_SUFFIXES):
        raise InputError(f"--out is {out}; give a file that ends in .csv, .tsv, .xlsx or .h5")
    check_replaceable(Path(out).expanduser(), overwrite)
    data = given.load()
    model = simulating.model_for(data)
    if data.similarity is not None and Path(out).suffix.lower() in TABLE_SUFFIXES:
        # A fit to the table then asks for the similarities, and does not fit another model.
        data = data.replace(fields={**data.fields, LOST_SIMILARITY: True})
    simulated = model.simulate(data, **simulating.keywords())
    if not simulated.recalls.any():
        raise InputError(
            "the model recalled nothing from any list, so nothing was written; check its "
            "parameters, and that --recall-period is in ms"
        )
    for note in oscillation_notes([model.oscillation(data.lists.width, data.lists)]):
        typer.echo(f"Warning: {note}", err=True)
    save(simulated, out, overwrite=overwrite)
    recalls = cmr.analysis.summarize(simulated).valid_recalls / len(simulated)
    typer.echo(f"Wrote {out}: {len(simulated):,} lists, with {recalls:.2f} recalls a list")
