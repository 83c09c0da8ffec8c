"""Measure how often bootstrap intervals hold the true values, on simulated experiments.

Every subject of every experiment recalls by the same LuceCMR. Four parameters are fitted by
likelihood, and the others are held at their true values.
"""

import argparse

import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest
from tqdm import tqdm

import cmr

TRUTH = cmr.LuceCMR()
FREE = ["encoding_drift_rate", "recall_drift_rate", "learning_rate", "stop_probability_growth"]
SUBJECTS, LISTS_EACH, LIST_LENGTH = 20, 12, 12


def experiment(seed, samples, level):
    subject = list(range(SUBJECTS)) * LISTS_EACH
    lists = cmr.StudyLists(LIST_LENGTH, subject=subject)
    data = TRUTH.simulate(lists, seed=seed)
    found = cmr.studies.bootstrap(
        TRUTH,
        data,
        samples,
        seed,
        level=level,
        refit_from="random",
        free=FREE,
        jobs=1,
        progress=False,
    )
    table = found.to_frame()
    true = table["parameter"].map(TRUTH.parameters.get)
    return table.assign(covered=true.between(table["low"], table["high"]))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--experiments", type=int, default=100)
parser.add_argument("--samples", type=int, default=30, help="refits in each bootstrap")
parser.add_argument("--level", type=float, default=0.9)
given = parser.parse_args()

tables = Parallel(-1, return_as="generator")(
    delayed(experiment)(seed, given.samples, given.level) for seed in range(given.experiments)
)
table = pd.concat(tqdm(tables, total=given.experiments, disable=None))
print(f"Stated confidence: {table['level'].min():.1%}")
for name, own in table.groupby("parameter", sort=False):
    hits = int(own["covered"].sum())
    low, high = binomtest(hits, len(own)).proportion_ci()
    print(
        f"{name}: covered in {hits} of {len(own)}, {hits / len(own):.1%} "
        f"(95% interval {low:.1%} to {high:.1%}); open in {own['open'].sum()}"
    )
print(f"All parameters: {table['covered'].mean():.1%}")
