"""Fit LuceCMR to lists that study some words twice, and see whether it shows the spacing effect.

Written for repFR.mat, from github.com/githubpsyche/compmemlearn, whose design is that of Lohnas and
Kahana (2014). In its lists of type 4, six words come twice, with 0 to 8 others between.
"""

import argparse

import cmr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="repFR.mat, or another file with a field list_type")
parser.add_argument("--list-type", type=int, default=4, help="the lists to fit")
parser.add_argument("--budget", type=int, help="evaluations in the search")
parser.add_argument("--out", default="spacing.png")
given = parser.parse_args()

data = cmr.load(given.data).select(list_type=given.list_type)
result = cmr.fit(cmr.LuceCMR(), data, budget=given.budget)
for name, error in result.standard_errors.items():
    print(f"{name} = {result.parameters[name]:.3f} ± {error:.3f}")

sets = {"Data": data, "LuceCMR": result.model.simulate(data, repeats=50, seed=0)}
for name, each in sets.items():
    print(f"{name}: {cmr.analysis.spacing_curve(each).mean.round(2)}")
cmr.plot.overview(sets, ["spacing_curve", "spc", "lag_crp"]).savefig(given.out)
