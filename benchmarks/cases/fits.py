"""Whole fits, and studies made of many, through the library on every core."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cmr
from benchmarks import inputs
from benchmarks.case import Case, Figures, Work, at_most


def once(function: Callable[..., Any], model: Any, data: cmr.RecallData, **options: Any) -> Figures:
    start = time.perf_counter()
    result = function(model, data, progress=False, **options)
    seconds = time.perf_counter() - start
    # A study carries on past a failed fit, which would pass for speed.
    if failures := getattr(result, "failures", None):
        raise RuntimeError(failures)
    return {"seconds": seconds}


def subjects_of_peers(count: int) -> cmr.RecallData:
    return inputs.resized(inputs.peers(), count * inputs.SUBJECT_LISTS)


def fit_subject(optimizer: str) -> Figures:
    return once(cmr.fit, cmr.LuceCMR(), subjects_of_peers(1), optimizer=optimizer)


def on_polyn(study: str, **options: Any) -> Figures:
    return once(getattr(cmr.studies, study), cmr.CMR(), inputs.polyn(), **options)


def on_peers(study: str, subjects: int, model: Any = None, **options: Any) -> Figures:
    function = getattr(cmr.studies, study)
    return once(function, model or cmr.LuceCMR(), subjects_of_peers(subjects), **options)


def compare_papers_models() -> Figures:
    names = ("full", "pure_association", "pure_disruption")
    return once(cmr.studies.compare, {name: cmr.CMR.preset(name) for name in names}, inputs.polyn())


def batch_simulator() -> Work:
    data = inputs.resized(inputs.polyn(), inputs.SUBJECT_LISTS)
    simulator = cmr.studies.BatchSimulator(cmr.CMR(), data, threads=1)
    xs = inputs.candidates(simulator.loss, 32)
    return Work(partial(simulator, xs, seed=0), len(xs) * len(data), note="one thread")


def cases() -> Iterator[Case]:
    for optimizer in ("cma", "de"):
        yield Case(f"fit/luce,lists=28,{optimizer}", measure=partial(fit_subject, optimizer))

    rules = {rule: cmr.LuceCMR(choice=rule) for rule in ("power", "softmax")}
    yield Case("studies/BatchSimulator", batch_simulator)
    for name, measure in {
        "sweep,polyn": partial(on_polyn, "sweep", parameters="noise"),
        "fit_each,luce,subjects=4": partial(on_peers, "fit_each", 4),
        "recover,luce,samples=4": partial(on_peers, "recover", 1, samples=4),
        "compare,luce,folds=2": partial(on_peers, "compare", 1, rules, folds=2),
    }.items():
        yield Case(f"studies/{name}", measure=measure)
    for name, measure, seconds in (
        ("fit_each,polyn,subjects=45", partial(on_polyn, "fit_each"), 45),
        ("compare,polyn,models=3", compare_papers_models, 90),
        ("fit_each,luce,subjects=126", partial(on_peers, "fit_each", 126), 120),
        (
            "fit_each,luce,pooled,subjects=30",
            partial(on_peers, "fit_each", 30, pooling="partial"),
            20,
        ),
        (
            "fit_each,luce,pooled,subjects=126",
            partial(on_peers, "fit_each", 126, pooling="partial"),
            120,
        ),
        ("bootstrap,polyn,samples=20", partial(on_polyn, "bootstrap", samples=20), 360),
    ):
        yield Case(f"studies/{name}", targets=at_most(seconds=seconds), measure=measure, long=True)
