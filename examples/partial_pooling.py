"""Does partial pooling estimate individual subjects better than separate fits do?

By default, simulates subjects who differ and measures each method against their true values.
With --data, fits half of each subject's lists and scores the other half instead.
"""

import argparse

import numpy as np
import pandas as pd

import cmr
from cmr.studies import Population, fit_each

SHARED = {"encoding_drift_rate": 0.06, "recall_drift_rate": 0.07, "learning_rate": 0.08}
SHARED |= {"primacy_scale": 0.4, "primacy_decay": 0.2}
PEOPLE = {
    "luce": Population(
        cmr.LuceCMR(), SHARED | {"choice_sensitivity": 0.3, "stop_probability_growth": 0.05}
    ),
    "cmr": Population(
        cmr.CMR(semantic_match=0), SHARED | {"noise": 0.03, "inhibition": 0.03, "time_constant": 80}
    ),
}
METHODS = ("none", "partial")


def recover(people, subjects, seed):
    """Each method's errors, in units of the true spread, and how often its intervals hold."""
    lists = cmr.StudyLists(16, subject=np.repeat(range(subjects), 28), recall_period=60_000)
    data, truth, columns = people.simulate(lists, seed=seed), people.draw(lists, seed), {}
    for pooling in METHODS:
        found = fit_each(people.model, data, seed=seed, pooling=pooling, free=list(people.spread))
        errors = (found.to_frame()[truth.columns] - truth) / truth.std()
        ends = np.array([list(fit.intervals().values()) for fit in found.fits.values()])
        columns[f"error, {pooling}"] = (errors**2).mean() ** 0.5
        columns[f"covered, {pooling}"] = ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean()
    columns["fitted spread / true"] = pd.Series(found.population.spread) / truth.std()
    table = pd.DataFrame(columns)
    print(table.round(2).to_string(), "\nMeans over parameters:", table.mean().round(2), sep="\n")


def predict(model, data, seed):
    """Each method's loss on each subject's held-out lists."""
    train, test = data.split(seed)
    losses = pd.DataFrame(
        {
            pooling: {
                subject: fit.score(test.select(subject=subject))
                for subject, fit in fit_each(model, train, seed=seed, pooling=pooling).fits.items()
            }
            for pooling in METHODS
        }
    )
    print(f"Held-out loss in all:\n{losses.sum().round(1).to_string()}")
    print(f"Pooling is better for {(losses['partial'] < losses['none']).sum()} of {len(losses)}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", choices=PEOPLE, default="luce")
parser.add_argument("--data", help='a name or a file, or "peers" for the sample in psifr')
parser.add_argument("--subjects", type=int, default=40, help="how many to simulate")
parser.add_argument("--seed", type=int, default=0)
given = parser.parse_args()

if given.data is None:
    recover(PEOPLE[given.model], given.subjects, given.seed)
else:
    if given.data == "peers":
        from psifr import fr

        given.data = fr.sample_data("peers_notask")
    predict(
        {"luce": cmr.LuceCMR(), "cmr": cmr.CMR()}[given.model], cmr.load(given.data), given.seed
    )
