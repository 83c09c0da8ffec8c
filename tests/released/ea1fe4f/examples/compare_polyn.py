"""The question of Polyn, Norman and Kahana (2009): do sources cue recall, disrupt it, or both?

Cross-validates the full model against pure association (no disruption at a task shift) and pure
disruption (no source cue), with the control and the shift lists as separate targets.
"""

import argparse
from pathlib import Path

import cmr
from cmr.analysis import measure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="polyn2009", help="a name or a file")
parser.add_argument("--out", type=Path, default=Path("polyn-comparison"))
parser.add_argument("--folds", type=int, default=5)
parser.add_argument("--budget", type=int, help="evaluations in each search")
parser.add_argument("--scheduler", help="the address of a Dask cluster")
given = parser.parse_args()
if (given.out / "report.html").exists():
    parser.error(f"{given.out} holds finished results; choose another --out")

targets = [
    measure(name, where={"mixed_sources": is_shift_list})
    for name in ("spc", "pfr", "lag_crp", "temporal_factor")
    for is_shift_list in (False, True)
]
# Control lists are relabelled with the shift lists' tasks, to give each of these its baseline.
targets += ["source_factor", "source_baseline"]
targets += [
    measure(name, relabel=relabel)
    for name in ("train_spc", "train_crp")
    for relabel in (False, True)
]

found = cmr.studies.compare(
    {name: cmr.CMR.preset(name) for name in ("full", "pure_association", "pure_disruption")},
    cmr.load(given.data),
    given.folds,
    measures=targets,
    budget=given.budget,
    scheduler=given.scheduler,
    checkpoint=given.out / "checkpoint.json",
)
cmr.report.study_report(found, {"data": given.data}).save(given.out / "report.html")
for name, table in found.tables().items():
    cmr.io.write_table(table, given.out / f"{name}.csv")
print(found.to_frame().to_string(index=False), *found.notes, sep="\n")
