"""Fit CMR2 to half of the sessions, and compare it with the published values on the rest.

Written for the data of Kahana and colleagues (2002), K02_data.txt with K02_recs.txt and
K02_subject_ids.txt beside it, as in github.com/rivertam2016/pyCMR2.
"""

import argparse

import cmr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a file that names the studied and the intruding words")
parser.add_argument("--recall-period", type=float, default=30_000, help="in ms")
parser.add_argument("--budget", type=int, help="evaluations in the search")
parser.add_argument("--out", default="cmr2.png")
given = parser.parse_args()

data = cmr.load(given.data, recall_period=given.recall_period)
train, test = data.split(seed=0, whole_sessions=True)
result = cmr.fit(cmr.CMR2(), train, budget=given.budget)
for name, (low, high) in result.intervals().items():
    print(f"{name} = {result.parameters[name]:.3f} ({low:.3f} to {high:.3f})")

models = {"Fit": result.model, "Published": cmr.CMR2()}
sets = {"Held out": test} | {
    name: model.simulate(test, 20, seed=0) for name, model in models.items()
}
for name, model in models.items():
    score = result.objective_on(test).on(test, model).resampled(seed=1, effort=8).score()
    print(f"{name}: χ² = {score:.0f} on the held-out sessions")

measures = ["spc", "pfr", "lag_crp", "prior_list_intrusions", "intrusion_recency", "repetitions"]
cmr.plot.overview(sets, measures).savefig(given.out)
