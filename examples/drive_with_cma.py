"""Minimise a CurveLoss with the cma package, a whole generation at a time."""

import cma
import numpy as np

import cmr

lists = cmr.StudyLists(list_length=12, n_lists=1000)
data = cmr.LuceCMR(encoding_drift_rate=0.6, recall_drift_rate=0.7).simulate(lists, seed=1)
loss = cmr.CurveLoss(cmr.LuceCMR(), data, free=["encoding_drift_rate", "recall_drift_rate"])

low, high = np.transpose(loss.bounds)
options = {"bounds": [low, high], "CMA_stds": high - low, "popsize": 16, "seed": 1, "verbose": -9}
search = cma.CMAEvolutionStrategy((low + high) / 2, 0.25, options)
for generation in range(20):
    candidates = search.ask()
    # Fresh noise in each generation keeps the search from fitting any one seed's.
    search.tell(candidates, loss.resampled(seed=100 + generation).batch(candidates).tolist())
best = search.result.xfavorite

for name, value in zip(loss.names, best, strict=True):
    print(f"{name} = {value:.3f}")
print(f"loss on fresh noise = {loss.resampled(seed=2, effort=8)(best):.5f}")
