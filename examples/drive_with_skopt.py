"""Minimise a CurveLoss with scikit-optimize's Gaussian process."""

import math

from skopt import gp_minimize

import cmr

lists = cmr.StudyLists(list_length=12, n_lists=1000)
data = cmr.LuceCMR(encoding_drift_rate=0.6, recall_drift_rate=0.7).simulate(lists, seed=1)
loss = cmr.CurveLoss(cmr.LuceCMR(), data, free=["encoding_drift_rate", "recall_drift_rate"])

# The loss spans orders of magnitude, so the process models its logarithm.
found = gp_minimize(
    lambda x: math.log(loss(x)),
    loss.bounds,
    n_calls=36,
    n_initial_points=30,
    n_points=1000,
    random_state=0,
)

for name, value in zip(loss.names, found.x, strict=True):
    print(f"{name} = {value:.3f}")
print(f"loss on fresh noise = {loss.resampled(seed=2, effort=8)(found.x):.5f}")
