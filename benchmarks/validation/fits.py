"""Default fits to real experiments: whether seeds agree, and how like people the model is."""

import time
from functools import partial

import numpy as np
import pandas as pd

import cmr
from benchmarks.validation.experiments import (
    CMR2_EXPERIMENTS,
    EXPERIMENTS,
    POSITIVE,
    Experiment,
    ltpfr2,
)
from benchmarks.validation.page import Section
from cmr.fitting.targets import by_length
from cmr.models import Model

SEEDS = 3
_CURVES = {"spc": "SPC", "pfr": "PFR", "lag_crp": "Lag-CRP"}


def default_fits(model: Model, experiment: Experiment) -> pd.DataFrame:
    train, test = experiment.load().split(seed=0, whole_sessions=model.runs_sessions)
    began = time.process_time()
    fits = [
        cmr.fit(model, train, seed=seed, free=experiment.free, threads=1, progress=False)
        for seed in range(SEEDS)
    ]
    seconds = (time.process_time() - began) / SEEDS
    tables = pd.concat([each.to_frame() for each in fits]).groupby("parameter", sort=False)
    gaps = tables["estimate"].agg(np.ptp) / tables["se"].median()
    simulated = fits[0].model.simulate(test, repeats=20, seed=0, threads=1)
    row = {
        "Lists": f"{len(train):,}",
        "CPU s": f"{seconds:.1f}" if seconds < 5 else f"{seconds:.0f}",
        "Evaluations": f"{np.mean([each.evaluations for each in fits]):,.0f}",
        "Seeds' gap": f"{gaps.max():.2f} {_symbols(model, [gaps.idxmax()])}",
        **{title: _error(name, test, simulated) for name, title in _CURVES.items()},
        "Open": _symbols(model, fits[0].open),
    }
    return pd.DataFrame([row])


def _error(name: str, data: cmr.RecallData, simulated: cmr.RecallData) -> str:
    curves = by_length(cmr.analysis.measure(name), data.lists)
    misses = np.concatenate([each(simulated).mean - each(data).mean for each in curves])
    return f"{np.sqrt(np.nanmean(misses**2)):.3f}"


def _symbols(model: Model, names: list[str]) -> str:
    return ", ".join(model.declaration(name).symbol for name in names) or "none"


def gain_of_positive_words(first_session: int) -> pd.DataFrame:
    data, rows = ltpfr2(first_session), []
    gain = cmr.analysis.measure("recall_gain", field="valence", level=1)
    for model in cmr.CMR(), cmr.CMR().hold(retention_drift_rate=0), cmr.LuceCMR():
        result = cmr.fit(model, data, free=["default", POSITIVE], threads=1, progress=False)
        rows.append(
            {
                "Model": f"`{type(model).__name__}`" + ", β_ret held at 0" * bool(model.held),
                "σ of positive words": result.describe(POSITIVE),
                "Model's gain": f"{gain(result.model.simulate(data, 100, seed=0)).mean:.3f}",
                "People's gain": f"{gain(data).mean:.3f} ± {gain(data).sem:.3f}",
            }
        )
    return pd.DataFrame(rows)


def of_model(model: Model, method: str, experiments: dict[str, Experiment]) -> Section:
    rows = {name: partial(default_fits, model, each) for name, each in experiments.items()}
    return Section(f"Default fits of {type(model).__name__}", method, "Experiment", rows)


SECTIONS = [
    of_model(
        cmr.CMR(),
        """
        Each experiment is split in two, and one half is fitted with three seeds. The time is that
        of one fit on one thread. The *seeds' gap* is the largest range of a parameter's three
        estimates, in its standard errors. Each curve's column gives the root mean squared error of
        the first seed's fit on the other half. Parameters have the [symbols of the model's
        page](model.md#parameters).

        The ltpFR2 fit uses each subject's first four sessions, and also frees
        `encoding_strength[valence=1]`. Morton2013 and repFR played no part in choosing
        the defaults.
        """,
        EXPERIMENTS,
    ),
    of_model(cmr.LuceCMR(), "The method is the same.", EXPERIMENTS),
    of_model(
        cmr.CMR2(),
        """
        The method is the same, but the halves are of whole sessions, and the symbols are
        [CMR2's](cmr2.md#parameters). ltpFR2 is all 24 sessions, fitted by the [recipe for emotional
        memory](cmr2.md#emotional-memory). All five played a part in choosing the defaults.
        """,
        CMR2_EXPERIMENTS,
    ),
    Section(
        "The effect of valence",
        """
        Each fit is to four sessions of ltpFR2, with `encoding_strength[valence=1]` free. The gain
        is the share of positive words that are recalled, minus that of the other words.
        """,
        "Sessions",
        {f"{k} to {k + 3}": partial(gain_of_positive_words, k) for k in range(1, 25, 4)},
    ),
]
