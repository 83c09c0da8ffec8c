"""The program that wrote this folder, under commit ea1fe4f. Never run it again."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

import cmr
from cmr.analysis import Curve
from cmr.demo import polyn_similarity

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
words = ["007", "=1+1", "NA", "TRUE", "café", "a, b", *(f"word{i}" for i in range(18))]
lengths = np.tile([8, 8, 8, 6], 9)
studied = np.arange(8) < lengths[:, None]
lists = cmr.RecallData(
    [[]] * 36,
    list_length=lengths,
    presented=np.where(studied, [rng.permutation(24)[:8] for _ in lengths], -1),
    source=rng.choice(["size", "animacy"], (36, 8)),
    subject=np.repeat(["s2", "s1", "s3"], 12),
    words=words,
    similarity=polyn_similarity(24),
    recall_period=15_000,
    fields={
        "session": np.tile(np.repeat([1, 2], 6), 3),
        "list_type": np.tile(["pure", "mixed", "mixed"], 12),
        "condition": rng.integers(1, 3, (36, 8)) * studied,
    },
)
data = cmr.CMR().simulate(lists, seed=1)
recalls = np.array(data.recalls)
long = np.flatnonzero(recalls[:, 2] > 0)
recalls[long[0], 1], recalls[long[1], 2] = -1, recalls[long[1], 0]
data = data.replace(recalls=recalls, times=data.times)


def plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def contents(data):
    names = "recalls list_length subject presented source words similarity recall_period".split()
    held = {name: plain(getattr(data, name)) for name in names}
    return held | {
        "times": np.nan_to_num(data.times, nan=-1).tolist(),
        "fields": {name: plain(values) for name, values in data.fields.items()},
    }


expected = {}
for suffix in ("csv", "tsv", "xlsx", "h5"):
    cmr.io.save(data, f"data.{suffix}")
    expected[f"data.{suffix}"] = contents(cmr.load(f"data.{suffix}"))

data = cmr.load("data.h5")
noise = cmr.models.per_condition("noise", "list_type", data)
drift = cmr.models.per_condition("recall_drift_rate", "session", data)
published = Curve.from_summary("temporal_factor", 0.68, sem=0.02, n=30)
fits = {
    "cmr": dict(model=cmr.CMR().hold(leak=0.1), free=[*noise, "encoding_drift_rate"]),
    "luce": dict(model=cmr.LuceCMR().hold(primacy_scale=2), free=[*drift, "learning_rate"]),
    "luce-curves": dict(
        model=cmr.LuceCMR(choice="softmax"),
        loss="curves",
        optimizer="de",
        free={"encoding_drift_rate": (0.3, 0.9)},
        measures=["spc[list_length=8]", "lag_crp[max_lag=3,session=1]", published],
        weights={"temporal_factor": 2},
    ),
    "cmr-chi-square": dict(model=cmr.CMR(), loss="chi_square", free=["noise"]),
    "luce-spc": dict(model=cmr.LuceCMR(), loss="spc", free=["primacy_scale"]),
    "luce-category-spc": dict(model=cmr.LuceCMR(), loss="category_spc", free=["primacy_scale"]),
}
for name, settings in fits.items():
    cmr.fit(data=data, budget=64, **settings).save(f"fit-{name}.json")
command = "fit data.h5 --model luce --vary learning_rate=list_type --budget 64 --out command"
subprocess.run([sys.executable, "-m", "cmr", *command.split()], check=True)
Path("command/fit.json").rename("fit-command.json")
for path in sorted(Path().glob("fit-*.json")):
    scores = [cmr.FitResult.load(path).score(data, seed=seed) for seed in range(40)]
    expected[path.name] = {"score": np.mean(scores), "sd": np.std(scores, ddof=1)}

settings = {"free": [*drift, "learning_rate"], "budget": 32, "jobs": 1}
cmr.studies.fit_each(cmr.LuceCMR(), data, **settings).save("study.json")
Path("expected.json").write_text(json.dumps(expected) + "\n")
