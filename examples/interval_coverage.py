"""Measure how often the 90% intervals of a default fit hold the true values.

Each experiment has 45 subjects who recall 14 lists of Polyn et al.'s (2009) design. Experiments
take turns among three settings. In the third, subjects differ. A fit to all of them then estimates
the values that suit their whole population best, which are taken from a fit to 900 subjects. The
table also shows how often the intervals hold the mean of the subjects' own values.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import cmr
from cmr.demo import polyn_lists

OWN_ASSOCIATIONS = {"semantic_match": 0.15, "start_delay": 500}
SOURCES = {"source_drift_rate": 0.5, "shift_drift_rate": 0.5, "source_learning_rate": 0.3}
OTHER_NETWORK = {"encoding_drift_rate": 0.65, "recall_drift_rate": 0.65, "learning_rate": 0.6}
TRUTHS = {
    "cmr": [
        cmr.CMR(**OWN_ASSOCIATIONS),
        cmr.CMR(**OWN_ASSOCIATIONS | OTHER_NETWORK | SOURCES, leak=0.3, inhibition=0.2, noise=0.33),
    ],
    "luce": [
        cmr.LuceCMR(**SOURCES, semantic_scale=0.5),
        cmr.LuceCMR(**SOURCES | OTHER_NETWORK, semantic_scale=1, primacy_scale=4),
    ],
}
SPREAD = 0.08
"""The standard deviation over subjects who differ, as a share of each value."""


def simulate(truth, lists, subjects_differ, rng):
    if not subjects_differ:
        return truth.simulate(lists, seed=rng)
    names = [name for name, declared in truth.declarations.items() if declared.free]
    parts = []
    for subject in np.unique(lists.subject):
        own = {
            name: np.clip(truth.value(name) * rng.normal(1, SPREAD), *truth.declaration(name).valid)
            for name in names
        }
        parts.append(truth.replace(**own).simulate(lists.select(subject=subject), seed=rng))
    return cmr.concat(parts)


def population_values(mean):
    one = polyn_lists()
    lists = cmr.concat([one.replace(subject=one.subject + 100 * copy) for copy in range(20)])
    data = simulate(mean, lists, True, np.random.default_rng(10**6))
    return cmr.fit(type(mean)(), data, start=mean, best_of=1, progress=False).model


def experiment(model, seed, population):
    setting, rng = seed % 3, np.random.default_rng(seed)
    mean = TRUTHS[model][min(setting, 1)]
    truth = population if setting == 2 else mean
    data = simulate(mean, polyn_lists(seed), setting == 2, rng)
    table = cmr.fit(type(mean)(), data, seed=rng, progress=False).to_frame(level=0.9)
    true, means = (table["parameter"].map(each.value) for each in (truth, mean))
    return table.assign(
        setting=setting + 1,
        truth=true,
        covered=true.between(table["low"], table["high"]),
        mean_covered=means.between(table["low"], table["high"]),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=list(TRUTHS), default="cmr")
    parser.add_argument("--experiments", type=int, default=60)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", help="a CSV file for every estimate")
    given = parser.parse_args()

    population = population_values(TRUTHS[given.model][1])
    tables = Parallel(given.jobs, return_as="generator")(
        delayed(experiment)(given.model, seed, population) for seed in range(given.experiments)
    )
    table = pd.concat(tqdm(tables, total=given.experiments, disable=None))
    if given.out:
        table.to_csv(given.out, index=False)
    shares = ["covered", "mean_covered", "open"]
    for by in ("parameter", "setting"):
        print(table.groupby(by, sort=False)[shares].mean().round(2), end="\n\n")
    print(f"Overall: {table['covered'].mean():.1%} of {len(table)} intervals")
