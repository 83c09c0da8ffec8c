"""`LuceCMR` and its losses, varied one thing at a time around PEERS."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import cmr
from benchmarks import inputs
from benchmarks.case import Case, Work, at_least
from benchmarks.cases.accumulator import (
    LENGTHS,
    NEARLY_AS_FAST,
    TWO_THREADS,
    need_cores,
)
from cmr.fitting.objective import Likelihood

LIKELIHOOD_RATE = at_least(lists_per_second=1.2e6)
SIMULATION_RATE = at_least(lists_per_second=1e6)
POLYN_RATE = at_least(lists_per_second=1.2e6)
BY_ITEM_RATE = at_least(lists_per_second=1.6e6)
STUDIED_TWICE_RATE = at_least(lists_per_second=3e5)
POOLING_RATE = at_least(lists_per_second=7.8e6)
TEN_TIMES = at_least(speedup=10)
SUPPORT_RATIO: dict[str, Any] = {"stopping": "support_ratio", "stop_probability_growth": 5}
ON_POLYN: dict[str, Any] = {
    "semantic_scale": 1,
    "source_drift_rate": 0.5,
    "shift_drift_rate": 0.5,
    "source_learning_rate": 0.1,
}
ITEM_CUE: dict[str, Any] = {"item_cue_scale": 0.8, "source_overlap": 0.1}
FEATURES: dict[str, Any] = {
    "source_overlap": 0.1,
    "feature_encoding_drift_rate": 0.5,
    "feature_recall_drift_rate": 0.9,
    "feature_support": 0.3,
    "feature_learning_rate": 0.2,
    "feature_primacy_scale": 10,
}
AS_CYMR = FEATURES | {"choice": "softmax", "temperature": 2, "stop_probability_growth": 0.2}
"""These values keep every event above cymr's floor on probabilities."""
POOLED_SUBJECTS = 30
SUBJECT_CANDIDATES = 165
"""One generation of differential evolution: 15 for each of 11 parameters."""


def call(
    method: str,
    n_lists: int | None = None,
    n_items: int | None = None,
    threads: int = 1,
    **values: Any,
) -> Work:
    model = cmr.LuceCMR(**values)
    if n_items:
        data = model.simulate(cmr.StudyLists(n_items, n_lists=inputs.POLYN_LISTS), seed=0)
    else:
        data = inputs.resized(inputs.peers(), n_lists) if n_lists else inputs.peers()
    data = inputs.with_item_fields(data) if values == inputs.BY_ITEM else data
    return Work(partial(getattr(model, method), data, threads=need_cores(threads)), len(data))


def on_polyn(method: str, **values: Any) -> Work:
    """Sources and similarities give every list a network of its own."""
    model = cmr.LuceCMR(**ON_POLYN, **values)
    data = inputs.with_item_fields(inputs.polyn()) if values == inputs.BY_ITEM else inputs.polyn()
    return Work(partial(getattr(model, method), data, threads=1), inputs.POLYN_LISTS)


def as_cymr() -> Work:
    data = inputs.polyn()
    return Work(partial(cmr.LuceCMR(**AS_CYMR).log_likelihood, data, threads=1), len(data))


def lists_with_repeats() -> cmr.RecallData:
    """Lists of 40 positions, in which six words come twice."""
    rng, words = np.random.default_rng(0), np.arange(40) % 34
    lists = cmr.StudyLists(presented=[rng.permutation(words) for _ in range(inputs.POLYN_LISTS)])
    return cmr.LuceCMR().simulate(lists, seed=0)


def studied_twice(method: str) -> Work:
    data = lists_with_repeats()
    return Work(partial(getattr(cmr.LuceCMR(), method), data, threads=1), len(data))


def polyn_batch() -> Work:
    """What a default fit evaluates for one gradient."""
    loss = cmr.fitting.make_loss(cmr.LuceCMR(**ON_POLYN, **ITEM_CUE), inputs.polyn(), threads=1)
    xs = inputs.candidates(loss, len(loss.names) + 1)
    return Work(partial(loss.batch, xs), len(xs) * len(loss.data))


def subject_loss(kind: str = "likelihood") -> cmr.fitting.Loss:
    build = cmr.LikelihoodLoss if kind == "likelihood" else cmr.CurveLoss.serial_position
    return build(cmr.LuceCMR(), inputs.resized(inputs.peers(), inputs.SUBJECT_LISTS), threads=1)


def batch(kind: str, count: int) -> Work:
    loss = subject_loss(kind)
    lists = count * len(loss.data) * getattr(loss.objective, "repeats", 1)
    return Work(partial(loss.batch, inputs.candidates(loss, count)), lists)


def by_group(loss: cmr.fitting.Loss, count: int) -> Work:
    """Partial pooling's call, with the lists cut into `count` groups that each have a candidate."""
    score = loss.objective.by_group(np.arange(len(loss.data)) * count // len(loss.data))
    candidates = loss.space.candidates(inputs.candidates(loss, count, spread=0.02))
    return Work(partial(score, candidates), len(loss.data))


def one_group(data: Callable[[], cmr.RecallData], **values: Any) -> Work:
    model, given = cmr.LuceCMR(**values), data()
    score = Likelihood(model, given).by_group(np.zeros(len(given), dtype=int))
    return Work(partial(score, model.vector[None]), len(given))


def pooled_subjects() -> Work:
    data = inputs.resized(inputs.peers(), POOLED_SUBJECTS * inputs.SUBJECT_LISTS)
    return by_group(cmr.fitting.make_loss(cmr.LuceCMR(), data), POOLED_SUBJECTS)


def batch_in_float32() -> Work:
    data = subject_loss().data
    copies = inputs.resized(data, SUBJECT_CANDIDATES * len(data))
    return by_group(cmr.LikelihoodLoss(cmr.LuceCMR(), copies), SUBJECT_CANDIDATES)


def float32_cases() -> Iterator[Case]:
    yield Case("luce/float32,subjects=30", pooled_subjects, POOLING_RATE)
    yield Case("luce/float32", partial(one_group, inputs.peers), TEN_TIMES, "jaxcmr/likelihood")
    yield Case("luce/float32,batch,lists=28", batch_in_float32, TEN_TIMES, "jaxcmr/batch")
    yield Case("luce/float32,polyn", partial(one_group, inputs.polyn, **ON_POLYN), POLYN_RATE)
    by_item = partial(one_group, lambda: inputs.with_item_fields(inputs.peers()), **inputs.BY_ITEM)
    yield Case("luce/float32,by-item", by_item, BY_ITEM_RATE)
    twice, peer = partial(one_group, lists_with_repeats), "jaxcmr/likelihood,studied-twice"
    yield Case("luce/float32,studied-twice", twice, STUDIED_TWICE_RATE, peer)


def cases() -> Iterator[Case]:
    for name, method, rate in (
        ("likelihood", "log_likelihood", LIKELIHOOD_RATE),
        ("simulate", "simulate", SIMULATION_RATE),
    ):
        row, work = f"luce/{name}", partial(call, method)
        yield Case(row, work, TEN_TIMES + rate, f"jaxcmr/{name}")
        yield Case(f"{row},softmax", partial(work, choice="softmax"), against=f"cymr/{name}")
        for n in (1, inputs.SUBJECT_LISTS, inputs.POLYN_LISTS, 100_000):
            yield Case(f"{row},lists={n}", partial(work, n))
        large = f"{row},lists=100000"
        yield Case(f"{large},threads=2", partial(work, 100_000, threads=2), TWO_THREADS, large)
        for n in LENGTHS:
            yield Case(f"{row},items={n}", partial(work, n_items=n))
        yield Case(f"{row},polyn", partial(on_polyn, method), POLYN_RATE)
        by_item = partial(on_polyn, method, **inputs.BY_ITEM)
        yield Case(f"{row},polyn,by-item", by_item, NEARLY_AS_FAST, f"{row},polyn")
        for label, values, share in ("item-cue", ITEM_CUE, 0.85), ("features", FEATURES, 0.5):
            meaning = partial(on_polyn, method, **values)
            yield Case(f"{row},polyn,{label}", meaning, at_least(speedup=share), f"{row},polyn")
        yield Case(f"{row},by-item", partial(work, **inputs.BY_ITEM), BY_ITEM_RATE, row)
        yield Case(f"{row},support_ratio", partial(work, **SUPPORT_RATIO))
        peer = "jaxcmr/likelihood,studied-twice" if name == "likelihood" else None
        yield Case(f"{row},studied-twice", partial(studied_twice, method), STUDIED_TWICE_RATE, peer)

    yield from float32_cases()

    row = "likelihood,features"
    yield Case(f"luce/{row},softmax", as_cymr, at_least(speedup=100), f"cymr/{row}")

    yield Case("luce/batch,polyn", polyn_batch, POLYN_RATE)
    row = "luce/batch,lists=28"
    yield Case(
        row,
        partial(batch, "likelihood", SUBJECT_CANDIDATES),
        TEN_TIMES + LIKELIHOOD_RATE,
        "jaxcmr/batch",
    )
    # CMA-ES proposes about a dozen at a time.
    yield Case(f"{row},candidates=12", partial(batch, "likelihood", 12), LIKELIHOOD_RATE)
    yield Case(f"{row},spc", partial(batch, "spc", SUBJECT_CANDIDATES), SIMULATION_RATE)
