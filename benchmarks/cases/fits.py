"""Whole fits through the library, on every core."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import cmr
from benchmarks import inputs
from benchmarks.case import Case, Figures


def once(
    function: Callable[..., object],
    model: cmr.models.Model,
    load: Callable[[], cmr.RecallData],
    **options: object,
) -> Figures:
    data = load()
    start = time.perf_counter()
    function(model, data, progress=False, **options)
    return {"seconds": time.perf_counter() - start}


def one_subject(load: Callable[[], cmr.RecallData]) -> cmr.RecallData:
    return inputs.resized(load(), inputs.SUBJECT_LISTS)


def cases() -> Iterator[Case]:
    subject = partial(one_subject, inputs.peers)
    for optimizer in ("cma", "de"):
        measure = partial(once, cmr.fit, cmr.LuceCMR(), subject, optimizer=optimizer)
        yield Case(f"fit/luce,lists=28,{optimizer}", measure=measure)
