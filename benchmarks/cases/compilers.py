"""Each kernel as Clang compiles it, beside the installed build, which should be GCC's."""

import os
from collections.abc import Iterator
from functools import partial

import cmr
from benchmarks import processes
from benchmarks.case import Case, Figures, at_least

WITHIN_A_TENTH = at_least(speedup=1 / 1.1)
ROWS = (
    "simulate/polyn",
    "batch/polyn",
    "cmr2/items=24,as-fitted",
    "cmr2/items=24,as-fitted,batch",
    "luce/likelihood",
    "luce/simulate",
    "luce/likelihood,polyn",
    "luce/likelihood,polyn,features",
    "luce/likelihood,studied-twice",
    "luce/batch,lists=28",
    "luce/float32,subjects=30",
    "luce/float32,polyn",
    "measures/moments,lists=1262",
    "trace/polyn",
)


def under_clang(row: str) -> Figures:
    folder = processes.built_by(os.environ.get("CLANG", "clang"))
    return processes.on_instruction_set(cmr.instruction_set, row, folder)


def cases() -> Iterator[Case]:
    for row in ROWS:
        measure = partial(under_clang, row)
        yield Case(f"clang/{row}", None, WITHIN_A_TENTH, row, measure, long=True)
