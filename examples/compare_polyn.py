"""The question of Polyn, Norman and Kahana (2009): do sources cue recall, disrupt it, or both?

Cross-validates the full model against pure association (no disruption at a task shift) and pure
disruption (no source cue), on the default moments: control and shift lists apart, with source and
semantic clustering and recall times.
"""

import argparse
from pathlib import Path

import cmr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="polyn2009", help="a name or a file")
parser.add_argument("--out", type=Path, default=Path("polyn-comparison"))
parser.add_argument("--folds", type=int, default=5)
parser.add_argument("--budget", type=int, help="evaluations in each search")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--scheduler", help="the address of a Dask cluster")
given = parser.parse_args()
if (given.out / "report.html").exists():
    parser.error(f"{given.out} holds finished results; choose another --out")

data = cmr.load(given.data)
found = cmr.studies.compare(
    {name: cmr.CMR.preset(name) for name in ("full", "pure_association", "pure_disruption")},
    data,
    given.folds,
    given.seed,
    budget=given.budget,
    scheduler=given.scheduler,
    checkpoint=given.out / "checkpoint.json",
)
for name, table in found.tables().items():
    cmr.io.write_table(table, given.out / f"{name}.csv", overwrite=True)
cmr.report.study_report(found, {"data": given.data}).save(given.out / "report.html")
print(found.to_frame().to_string(index=False), *found.notes, sep="\n")

# What tells the models apart: the words that task shifts cost, and clustering by task.
effects = {
    "words lost": "recall_count[mixed_sources=False] - recall_count[mixed_sources=True]",
    "source clustering": "source_factor - source_baseline",
}
simulated = {name: fit.model.simulate(data, repeats=20, seed=0) for name, fit in found.fits.items()}
for name, recalled in {"people": data, **simulated}.items():
    sizes = (
        f"{key} {cmr.analysis.measure(label)(recalled).mean:.3f}" for key, label in effects.items()
    )
    print(f"{name}: {', '.join(sizes)}")
