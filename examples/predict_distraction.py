"""Predict from a design file that a delay abolishes recency, and that distractors restore it.

Run it as ``python examples/predict_distraction.py``. It writes distraction.png.
"""

from pathlib import Path

from matplotlib.figure import Figure

import cmr

lists = cmr.load(Path(__file__).with_name("distraction.toml"))

# Sixteen seconds of distraction move context equally far, whether after the list or inside it.
# The values are illustrative, and were not fitted.
DRIFT = 0.95
model = cmr.LuceCMR(
    stop_probability_scale=0.025,
    **{
        "retention_drift_rate[delay_ms=16000]": DRIFT,
        "distractor_drift_rate[distractor_ms=16000]": DRIFT,
    },
)
simulated = model.simulate(lists, repeats=5, seed=0)
conditions = {
    name: simulated.select(condition=name) for name in ("immediate", "delayed", "continual")
}

print("condition  last item first  recency (last item − middle items)")
for name, data in conditions.items():
    recall, first = cmr.analysis.spc(data).mean, cmr.analysis.pfr(data).mean
    print(f"{name:<10} {first[-1]:>15.2f} {recall[-1] - recall[4:8].mean():>8.2f}")

figure = Figure(figsize=(10, 4), layout="constrained")
left, right = figure.subplots(1, 2)
cmr.plot.spc(conditions, ax=left)
cmr.plot.pfr(conditions, ax=right)
figure.savefig("distraction.png", dpi=120)
