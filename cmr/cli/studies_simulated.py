"""`cmr sweep` and `cmr batch`: the studies that only simulate."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

import cmr
from cmr.cli.command import assignments, literal, names, option
from cmr.cli.data_options import DataOptions
from cmr.cli.fit_options import MODEL_HELP, FitOptions, Threads, Transfer, model_to_simulate
from cmr.cli.studies_options import StudyOptions
from cmr.errors import InputError, whole_number


@dataclass(frozen=True)
class SimulationOptions:
    """The model to simulate, and what to measure."""

    model: Annotated[str | None, option(MODEL_HELP, "NAME")] = None
    fix: Annotated[list[str] | None, option("Set a parameter. Repeatable.", "NAME=VALUE")] = None
    measure: Annotated[
        list[str] | None,
        option("These measures, as spc,irt or 'spc[list_type=2]'. Repeatable.", "NAMES"),
    ] = None
    seed: Annotated[int, option("Seeds everything random.", "N")] = 0
    threads: Threads = field(default=None, repr=False)


def sweep(
    given: DataOptions,
    running: StudyOptions,
    simulating: SimulationOptions,
    over: Annotated[
        list[str],
        option(
            "A parameter, as noise, noise=0.1:0.5 or noise=0.1,0.2,0.4. Once or twice.",
            "NAME[=VALUES]",
        ),
    ],
    steps: Annotated[int, option("Values in a range.", "N")] = 7,
    parameters: Annotated[str | None, option("A fit.json for the other values.", "FILE")] = None,
    transfer: Transfer = False,
    repeats: Annotated[
        int | None, option("Simulations of each list. By default, 10,000 lists in all.", "N")
    ] = None,
) -> None:
    """Show how the measures respond to one or two parameters.

    Writes report.html, study.json and sweep.csv. The same command resumes.
    """
    grid = dict(_swept(text, steps) for text in over)
    if len(grid) < len(over):
        raise InputError("--over names a parameter twice; name it once")
    data = given.load()
    study = partial(
        cmr.studies.sweep,
        model_to_simulate(parameters, simulating.model, transfer, simulating.fix, data),
        data,
        grid,
        names(simulating.measure) or None,
        steps=steps,
        repeats=repeats,
        seed=simulating.seed,
        threads=simulating.threads,
    )
    job = (simulating, over, steps, parameters, repeats)
    running.run("sweep", study, given, job, ("sweep",), None)


def _swept(text: str, steps: int) -> tuple[str, Any]:
    import numpy as np

    from cmr.studies.sweeps import MAX_POINTS

    if "=" not in text.rpartition("]")[2]:
        return text.strip(), None
    [(name, given)] = assignments("--over", [text], "noise=0.1:0.5").items()
    if ":" not in given:
        return name, [literal(part.strip()) for part in given.split(",")]
    try:
        low, high = map(float, given.split(":"))
    except ValueError:
        raise InputError(f"cannot read --over {text}; write it like {name}=0.1:0.5") from None
    return name, np.linspace(low, high, whole_number("steps", steps, 2, MAX_POINTS))


def batch(
    given: DataOptions,
    running: StudyOptions,
    simulating: SimulationOptions,
    samples: Annotated[int, option("Experiments to simulate.", "N")] = 1000,
    free: Annotated[
        list[str] | None, option("Draw only these; 'default' stands for the usual ones.", "NAMES")
    ] = None,
    bounds: Annotated[
        list[str] | None, option("The range to draw from. Repeatable.", "NAME=LOW:HIGH")
    ] = None,
    repeats: Annotated[int, option("Simulations of each list in one experiment.", "N")] = 1,
) -> None:
    """Simulate summaries from random parameters, for simulation-based inference.

    Writes report.html, study.json, simulations.csv and cells.csv. The same command resumes.
    """
    data = given.load()
    described = FitOptions(
        seed=simulating.seed,
        threads=simulating.threads,
        model=simulating.model,
        measure=simulating.measure,
        fix=simulating.fix,
        free=free,
        bounds=bounds,
        repeats=repeats,
    )
    simulator = cmr.studies.BatchSimulator(data=data, **described.arguments(data))
    study = partial(simulator.sample, samples)
    running.run("batch", study, given, (described, samples), ("simulations", "cells"), None)
