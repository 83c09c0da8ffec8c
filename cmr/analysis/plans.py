"""What each measure needs from the study lists, worked out once before any recall is counted.

Each function takes the lists, a mask of the selected ones (never empty) and the measure's options.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from cmr.data import StudyLists
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.limits import MAX_LIST_LENGTH

N_RELABELINGS = 20
N_SIMILARITY_BINS = 10
_POOL_SAMPLE = 500
"""Words whose similarities to the whole pool set the default bins."""


@dataclass(frozen=True)
class Plan:
    """A counter in ``cmr._measures``, the lists that it counts, its cells and its tables."""

    counter: str
    keep: Array
    x: Array | None = None
    series: tuple[Any, ...] | None = None
    labels: Array | None = None
    labelings: Array | None = None
    pairs: Array | None = None
    edges: Array | None = None
    lacking: str = ""
    """Why `keep` is empty, if it is."""


def spc(lists: StudyLists, keep: Array) -> Plan:
    return Plan("serial_position", keep, _positions(lists, keep))


def category_spc(lists: StudyLists, keep: Array, field: str, categories: tuple[Any, ...]) -> Plan:
    x = _positions(lists, keep)
    values = lists.field(field).reshape(len(lists), -1)
    cells = np.full(lists.studied.shape, -1, dtype=np.int32)
    for index, category in enumerate(categories):
        np.copyto(cells, index * len(x) + np.arange(lists.width), where=values == category)
    found = ((cells >= 0) & lists.studied).any(axis=1)
    lacking = f"no item's {field} is among {list(categories)}; give the categories that it holds"
    return Plan("recall_by_label", keep & found, x, categories, cells, lacking=lacking)


def pfr(lists: StudyLists, keep: Array) -> Plan:
    return Plan("nth_recall", keep, _positions(lists, keep))


def pnr(lists: StudyLists, keep: Array, max_output: int) -> Plan:
    return Plan("nth_recall", keep, _positions(lists, keep), tuple(range(1, max_output + 1)))


def lag_crp(lists: StudyLists, keep: Array, max_lag: int) -> Plan:
    return Plan("lag", keep, _lags(max_lag), edges=np.array([1.0, MAX_LIST_LENGTH]))


def lag_crp_by_output(
    lists: StudyLists, keep: Array, max_lag: int, outputs: tuple[int, ...]
) -> Plan:
    names = [str(a) if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(outputs)]
    edges = np.array([*outputs, MAX_LIST_LENGTH], dtype=np.float64)
    return Plan("lag", keep, _lags(max_lag), (*names, f"{outputs[-1]}+"), edges=edges)


def temporal_factor(lists: StudyLists, keep: Array) -> Plan:
    return Plan("temporal_rank", keep)


def source_factor(lists: StudyLists, keep: Array) -> Plan:
    keep = keep & lists.mixed_sources
    return Plan("same_label", keep, labels=lists.source_codes, lacking=_NO_MIXED_LISTS)


def source_baseline(lists: StudyLists, keep: Array) -> Plan:
    # The mean over every relabelling needs only how often each two positions share a source.
    rows = np.zeros(lists.studied.shape, dtype=np.int32)
    relabeled = np.zeros(len(lists), dtype=bool)
    shares = [np.zeros(lists.width)]
    for takers, donors in _relabeling_partners(lists, keep):
        length = lists.list_length[donors[0]]
        relabeled[takers] = True
        rows[takers, :length] = len(shares) + np.arange(length)
        sources = lists.source_codes[donors]
        shares += [(sources == sources[:, [item]]).mean(axis=0) for item in range(length)]
    return Plan(
        "position_pair", relabeled, labels=rows, pairs=np.array(shares), lacking=_NO_PARTNERS
    )


def train_spc(lists: StudyLists, keep: Array, relabel: bool) -> Plan:
    tables = _trains(lists, keep, relabel)
    rows = tables["labelings"][tables["keep"]] if relabel else tables["keep"]
    n_trains = tables["labels"][:, -1][rows].max(initial=0) + 1
    return Plan("recall_by_label", x=np.arange(1, n_trains + 1), **tables)


def train_crp(lists: StudyLists, keep: Array, max_lag: int, relabel: bool) -> Plan:
    return Plan("train_lag", x=_lags(max_lag), **_trains(lists, keep, relabel))


def semantic_factor(lists: StudyLists, keep: Array) -> Plan:
    return Plan("similarity_rank", keep, labels=lists.presented, pairs=_similarity(lists))


def semantic_crp(lists: StudyLists, keep: Array, edges: tuple[float, ...] | None) -> Plan:
    similarity = _similarity(lists)
    if edges is None:
        bounds, x = _quantile_bins(similarity)
    else:
        bounds = np.array(edges, dtype=np.float64)
        x = bounds[:-1] / 2 + bounds[1:] / 2
    return Plan("similarity_bin", keep, x, labels=lists.presented, pairs=similarity, edges=bounds)


def first_recall_time(lists: StudyLists, keep: Array) -> Plan:
    return Plan("first_time", keep)


def irt(lists: StudyLists, keep: Array, max_output: int | None) -> Plan:
    last = max_output or max(len(_positions(lists, keep)), 2)
    return Plan("time_between", keep, np.arange(2, last + 1))


def stop_probability(lists: StudyLists, keep: Array) -> Plan:
    return Plan("stopping", keep, np.arange(len(_positions(lists, keep)) + 1))


def recall_count(lists: StudyLists, keep: Array) -> Plan:
    return Plan("recall_count", keep)


_NO_MIXED_LISTS = "no list has more than one source"
_NO_PARTNERS = "it needs single-source lists, and mixed-source lists of the same length"


def _positions(lists: StudyLists, keep: Array) -> Array:
    return np.arange(1, lists.list_length[keep].max() + 1)


def _lags(max_lag: int) -> Array:
    return np.arange(-max_lag, max_lag + 1)


def _similarity(lists: StudyLists) -> Array:
    if lists.similarity is None:
        raise InputError("the data have no similarities; load them with similarity=")
    return lists.similarity


def _quantile_bins(similarity: Array) -> tuple[Array, Array]:
    """Edges that cut the pool's word pairs into equal shares, and each bin's mean."""
    pool = np.arange(len(similarity))
    words = pool[:: -(-len(pool) // _POOL_SAMPLE)]
    values = np.sort(similarity[words][words[:, None] != pool]) if len(pool) > 1 else np.zeros(1)
    cuts = np.unique(values[np.arange(1, N_SIMILARITY_BINS) * len(values) // N_SIMILARITY_BINS])
    cuts = cuts[cuts < values[-1]]
    bins = np.split(values, np.searchsorted(values, cuts, side="right"))
    largest = np.finfo(np.float64).max
    return np.array([-largest, *cuts, largest]), np.array([part.mean() for part in bins])


def _relabeling_partners(lists: StudyLists, keep: Array) -> Iterator[tuple[Array, Array]]:
    """For each length, the selected single-source lists and all the mixed lists."""
    for length in np.unique(lists.list_length[lists.mixed_sources]):
        same_length = lists.list_length == length
        takers = np.flatnonzero(same_length & keep & ~lists.mixed_sources)
        if len(takers):
            yield takers, np.flatnonzero(same_length & lists.mixed_sources)


def _trains(lists: StudyLists, keep: Array, relabel: bool) -> dict[str, Any]:
    """The parts of a plan that number each item's train from 0."""
    sources = lists.source_codes
    shifts = (np.diff(sources, axis=1, prepend=sources[:, :1]) != 0) & lists.studied
    trains = shifts.cumsum(axis=1, dtype=np.int32)
    if not relabel:
        return {"keep": keep & lists.mixed_sources, "labels": trains, "lacking": _NO_MIXED_LISTS}
    labelings = np.full((len(lists), N_RELABELINGS), -1, dtype=np.int32)
    for takers, donors in _relabeling_partners(lists, keep):
        # A simulation's repeats of a list are relabelled as the list itself is.
        each = np.resize(donors[:: lists.repeats], (len(takers) // lists.repeats, N_RELABELINGS))
        labelings[takers] = each.repeat(lists.repeats, axis=0)
    keep = labelings[:, 0] >= 0
    return {"keep": keep, "labels": trains, "labelings": labelings, "lacking": _NO_PARTNERS}
