"""Minimise a CurveLoss with SciPy's differential evolution, on two processes."""

from scipy.optimize import differential_evolution

import cmr

# Workers may import this file, so the work must not start on import.
if __name__ == "__main__":
    lists = cmr.StudyLists(list_length=12, n_lists=1000)
    data = cmr.LuceCMR(encoding_drift_rate=0.6, recall_drift_rate=0.7).simulate(lists, seed=1)
    loss = cmr.CurveLoss(cmr.LuceCMR(), data, free=["encoding_drift_rate", "recall_drift_rate"])

    # A simulated loss moves in small steps, so it has no gradient to polish with.
    found = differential_evolution(
        loss, loss.bounds, workers=2, updating="deferred", polish=False, maxiter=10, rng=0
    )

    for name, value in zip(loss.names, found.x, strict=True):
        print(f"{name} = {value:.3f}")
    print(f"loss on fresh noise = {loss.resampled(seed=2, effort=8)(found.x):.5f}")
