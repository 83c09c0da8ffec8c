"""The program that wrote this folder, under commit 538be75. Never run it again."""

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
words = ["007", "=1+1", "NA", "TRUE", "café", "a, b", *(f"word{i}" for i in range(54))]
lengths = np.tile([8, 8, 6, 6], 16)
studied = np.arange(8) < lengths[:, None]
presented = np.vstack([rng.permutation(60)[:32].reshape(4, 8) for _ in range(16)])
frequency = np.where(rng.random((64, 8)) < 0.2, np.nan, rng.normal(4, 1, (64, 8)).round(2))
lists = cmr.StudyLists(
    list_length=lengths,
    presented=np.where(studied, presented, -1),
    source=rng.choice(["size", "animacy"], (64, 8)),
    subject=np.repeat([f"s{number}" for number in range(8)], 8),
    words=words,
    similarity=polyn_similarity(60),
    recall_period=15_000,
    fields={
        "session": np.tile(np.repeat([1, 2], 4), 8),
        "cue": np.tile(["loud, then soft", "16 s"], 32),
        "emotional": rng.integers(0, 2, (64, 8)) * studied,
        "frequency": frequency,
    },
)
data = cmr.CMR2(externalized=True).simulate(lists, seed=1)


def plain(value):
    if getattr(value, "dtype", None) == float:
        value = np.nan_to_num(value, nan=-1)
    return value.tolist() if hasattr(value, "tolist") else value


def contents(data):
    names = "recalls list_length subject presented source words similarity recall_period".split()
    held = {name: plain(getattr(data, name)) for name in [*names, "times", "recalled", "rejected"]}
    return held | {"fields": {name: plain(values) for name, values in data.fields.items()}}


def run(command):
    subprocess.run([sys.executable, "-m", "cmr", *command.split()], check=True)


expected = {}
for suffix in ("csv", "tsv", "xlsx", "h5"):
    cmr.io.save(data, f"externalized.{suffix}")
cmr.io.save(cmr.CMR2().simulate(lists, seed=1), "data.h5")
run("simulate data.h5 --model luce --out simulated.csv")
for path in sorted([*Path().glob("*.[ctx][sl]*"), *Path().glob("*.h5")]):
    expected[path.name] = contents(cmr.load(path))

data = cmr.load("data.h5")
by_cue = cmr.models.per_condition("recall_drift_rate", "cue", data)
by_item = ["encoding_strength[emotional=1]", "encoding_drift_rate[frequency]"]
published = Curve.from_summary("temporal_factor", 0.68, sem=0.02, n=30)
fits = {
    "cmr": dict(model=cmr.CMR()),
    "cmr-by-item": dict(model=cmr.CMR().hold(leak=0.1), free=[*by_item, *by_cue]),
    "cmr-curves": dict(model=cmr.CMR(), measures=["spc", published], free=["noise"]),
    "luce": dict(model=cmr.LuceCMR(), budget=1000),
    "luce-by-item": dict(model=cmr.LuceCMR(), free=[*by_item, *by_cue]),
    "luce-support-ratio": dict(model=cmr.LuceCMR(stopping="support_ratio"), budget=1000),
    "cmr2": dict(model=cmr.CMR2(), start=cmr.CMR2(), budget=64),
    "cmr2-by-cue": dict(model=cmr.CMR2.preset("L13"), free=by_cue, budget=64),
}
for name, settings in fits.items():
    cmr.fit(data=data, **{"budget": 200, "best_of": 1} | settings).save(f"fit-{name}.json")
run("fit data.h5 --model luce --vary learning_rate=session --budget 64 --out command")
Path("command/fit.json").rename("fit-command.json")


def behaviour(model, seed):
    simulated = model.simulate(data, 50, seed=seed)
    names = ["recall_count", "temporal_factor", "semantic_factor", "prior_list_intrusions"]
    return {name: float(cmr.analysis.measure(name, pooled=True)(simulated).mean) for name in names}


def spread(values):
    return {"mean": np.mean(values), "sd": np.std(values, ddof=1)}


for path in sorted(Path().glob("fit-*.json")):
    result = cmr.FitResult.load(path)
    scores = spread([result.score(data, seed=seed) for seed in range(40)])
    runs = [behaviour(result.model, seed) for seed in range(40)]
    expected[path.name] = {
        "score": scores["mean"],
        "sd": scores["sd"],
        "simulated": {name: spread([each[name] for each in runs]) for name in runs[0]},
    }

free = ["learning_rate", "primacy_scale", "stop_probability_growth", "encoding_drift_rate"]
for name, model, names in [("luce", cmr.LuceCMR(), free), ("cmr", cmr.CMR(), ["noise"])]:
    found = cmr.studies.fit_each(model, data, pooling="partial", free=names, jobs=1)
    found.save(f"study-{name}.json")
    people = cmr.studies.Population.load(f"study-{name}.json")
    runs = [behaviour(people, seed) for seed in range(40)]
    expected[f"study-{name}.json"] = {
        "drawn": people.draw(data, seed=3).to_dict("list"),
        "simulated": {name: spread([each[name] for each in runs]) for name in runs[0]},
    }

small = {"free": ["learning_rate"], "budget": 32, "best_of": 1}
cmr.fit(cmr.LuceCMR(), data, checkpoint="checkpoint-fit.json", **small)
cmr.studies.bootstrap(cmr.LuceCMR(), data, 2, checkpoint="checkpoint-study.json", jobs=1, **small)
Path("expected.json").write_text(json.dumps(expected) + "\n")
