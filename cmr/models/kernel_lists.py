"""Lists and candidates in the form that the kernels read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary, finalize

import numpy as np

from cmr import _threads
from cmr._kernels import _lists
from cmr._kernels._lists import PARAMETER_NAMES
from cmr.data import StudyLists
from cmr.data.arrays import Array, frozen
from cmr.data.responses import Responses
from cmr.models import associations
from cmr.models.conditions import UNCLIPPED, Conditions, Term
from cmr.models.features import FEATURE_SUPPORTS, require_vectors
from cmr.models.model import Model

SEMANTIC = ("semantic_scale", "item_cue_scale", *FEATURE_SUPPORTS)
"""The parameters through which similarities act."""

_MOST_BLOCK_VALUES = 2**22

_BLOCKS: WeakKeyDictionary[StudyLists, dict[bool, Array]] = WeakKeyDictionary()
_LATEST: WeakKeyDictionary[StudyLists, tuple[object, list[Term], Array | None]] = (
    WeakKeyDictionary()
)
_LARGEST: dict[int, float] = {}


def kernel_columns(model: Model) -> Array:
    """Indices into `Model.vector`: first the kernels' parameters, then every element.

    The other retrieval rule's parameters are never read.
    """
    return _columns(tuple(model.parameters))


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...]) -> Array:
    column = {name: index for index, name in enumerate(names)}
    return frozen(np.array([*(column.get(name, 0) for name in PARAMETER_NAMES), *column.values()]))


def kernel_terms(conditions: Conditions, names: Sequence[str]) -> list[Term]:
    """`Conditions.terms`, with columns shifted for candidates that start with `names`."""
    return [
        Term(
            term.base,
            term.slope + len(names) * (term.slope >= 0),
            term.valid,
            np.add(term.values, len(names) * (term.slope < 0), dtype=np.float64, order="C"),
        )
        for term in conditions.terms
    ]


class KernelLists:
    """Checked lists, bound to the names of a model's parameters.

    `lists_per_task` is the fewest that are worth starting a thread for.
    """

    most_recalls: Array | None = None
    """(lists,) int32: where the choice rule ends a simulation at the latest."""

    def __init__(self, model: Model, lists: StudyLists, lists_per_task: int = 1) -> None:
        self.lists = lists
        self.lists_per_task = lists_per_task
        self.private = "semantic_match" in model.declarations
        # Kernels are compiled for finite numbers.
        self.periods = np.minimum(lists.recall_periods, UNCLIPPED[1]) if model.has_times else None
        self.columns = kernel_columns(model)
        self.conditions = Conditions(model, lists)
        self.n_sources = 1 if lists.source is None else int(lists.source_codes.max(initial=0)) + 1
        self.has_repeats = bool(lists.has_repeated_words.any())
        even = lists.list_length.min(initial=lists.width) == lists.width
        self.lengths = [lists.width] if even else np.unique(lists.list_length).tolist()
        # Calls on the same lists usually differ only in values, so the latest binding is kept.
        key = type(model), tuple(model.parameters), getattr(model.fitted_under, "stand_ins", None)
        if (latest := _LATEST.get(lists)) is None or latest[0] != key:
            terms = kernel_terms(self.conditions, PARAMETER_NAMES)
            latest = _LATEST[lists] = key, terms, self._kinds(terms)
        _, self.terms, self.kinds = latest

    def _kinds(self, terms: list[Term]) -> Array | None:
        """For each list, the first list that can share its table. None if there is no need.

        The result only orders the work: the kernel compares the lists themselves.
        """
        traits = [term.values for term in terms]
        traits += [self.lists.source_codes] if self.n_sources > 1 else []
        traits += [self.lists.first_positions] if self.has_repeats else []
        if not traits or self.lists.similarity is not None:
            return None
        values = np.hstack(traits, dtype=np.float64)
        sums = np.einsum("ij,j->i", values, np.sqrt(np.arange(values.shape[1]) + 2))
        _, firsts, kinds = np.unique(sums, return_index=True, return_inverse=True)
        return np.asarray(firsts[kinds])

    def candidates(self, vectors: Array) -> Array:
        """Rows like `Model.vector` in the kernels' order."""
        return vectors.take(self.columns, axis=1)

    def run(
        self,
        kernel: Callable[..., None],
        vectors: Array,
        rows: Array,
        repeats: int,
        threads: int,
        *shared: object,
    ) -> None:
        """Call ``kernel(candidates, view, n_items, rows, *shared)`` on chunks of the rows."""
        candidates = self.candidates(vectors)
        threads = max(1, min(threads, len(candidates) * len(rows) // self.lists_per_task))
        smallest = max(16, self.lists_per_task // len(candidates))
        if self.kinds is not None:
            # Neighbours that are alike share one table.
            rows = rows[self.kinds[rows // repeats].argsort(kind="stable")]
        tasks: list[_threads.Task] = []
        for n_items in self.lengths:
            own = rows
            if len(self.lengths) > 1:
                own = rows[self.lists.list_length[rows // repeats] == n_items]
            view = self.view(candidates, n_items)
            tasks += [
                partial(kernel, candidates, view, n_items, own[chunk], *shared)
                for chunk in _threads.chunks(len(own), threads, smallest)
            ]
        _threads.run(tasks, threads)

    def in_use(self, vectors: Array) -> set[str]:
        """The parameters for which some candidate has a value, level or slope other than 0."""
        names, varied = self.conditions.model.parameters, self.conditions.varied
        used = {*compress(names, np.logical_or.reduce(vectors).tolist())}
        return used | {varied[name].name for name in used & varied.keys()}

    def check_features(self, vectors: Array) -> None:
        """Refuse candidates at whose `source_overlap` the feature layer is not defined."""
        if self.lists.similarity is not None:
            overlap = self.conditions.values("source_overlap", vectors).min(axis=0)
            require_vectors(self.lists, overlap[:, 0])

    def view(self, candidates: Array, n_items: int, single: bool = False) -> "View":
        """What a kernel reads, without the large parts that these candidates have no use for.

        With `single`, it has the similarities in float32 too.
        """
        vectors = candidates[:, len(PARAMETER_NAMES) :]
        used = self.in_use(vectors)
        cue, features = "item_cue_scale" in used, not used.isdisjoint(FEATURE_SUPPORTS)
        semantic = not used.isdisjoint(SEMANTIC)
        private = semantic and self.private
        private = private and self.conditions.extremes("semantic_match", vectors)[0].min() < 1
        if features:
            self.check_features(vectors)
        view = View(self.lists, self.terms, self.n_sources, self.has_repeats, cue, features)
        return view._replace(
            blocks=similarity_blocks(self.lists) if semantic else None,
            single_blocks=similarity_blocks(self.lists, True) if semantic and single else None,
            bank=associations.bank(n_items) if private else None,
            periods=self.periods,
            most_recalls=self.most_recalls,
        )


class View(NamedTuple):
    """The arrays behind `cmr._kernels._lists.Lists`."""

    lists: StudyLists
    terms: list[Term]
    n_sources: int
    has_repeats: bool
    has_cue: bool
    has_features: bool
    blocks: Array | None = None
    single_blocks: Array | None = None
    bank: Array | None = None
    periods: Array | None = None
    most_recalls: Array | None = None


def similarity_blocks(lists: StudyLists, single: bool = False) -> Array | None:
    """Copy each list's similarities into a block, which is far quicker to read than the pool.

    Returns None if the blocks would be too large. The blocks in float32 (`single`) are made from
    the blocks in float64, which must come first.
    """
    n_values = len(lists) * lists.width * -(-lists.width // 8) * 8
    if lists.similarity is None or n_values > _MOST_BLOCK_VALUES:
        return None
    known = _BLOCKS.setdefault(lists, {})
    if single not in known:
        blocks = _in_cache_lines(len(lists), lists.width, np.float32 if single else np.float64)
        if single:
            exact = known[False][..., : lists.width]
            np.clip(exact, -1e12, 1e12, out=blocks[..., : lists.width])  # as the kernel would
        else:
            _lists.gather_blocks(View(lists, [], 1, False, False, False), blocks)
        known[single] = blocks
    return known[single]


def _in_cache_lines(count: int, width: int, dtype: type) -> Array:
    """Zeros for `count` square matrices, with each row padded to fill whole cache lines."""
    row = -(-width * np.dtype(dtype).itemsize // 64) * 64
    memory = np.zeros(count * width * row + 63, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + count * width * row].reshape(count, width, row).view(dtype)


def largest_similarity(lists: StudyLists) -> float:
    """The largest size of a similarity in the pool, or 0 if there are none."""
    if lists.similarity is None:
        return 0
    # Selections of one data set share their pool, which takes long to read.
    pool = lists.similarity
    if id(pool) not in _LARGEST:
        _LARGEST[id(pool)] = float(max(pool.max(initial=0), -pool.min(initial=0)))
        finalize(pool, _LARGEST.pop, id(pool), None)
    return _LARGEST[id(pool)]


@dataclass(frozen=True)
class KernelSimulator:
    """A retrieval rule's kernel bound to some lists. See `Simulator`."""

    kernel: Callable[..., None]
    bound: KernelLists
    candidates_per_call: int

    def blocks(self, repeats: int, size: int) -> Iterator[range]:
        rows = range(len(self.bound.lists) * repeats)
        return (rows[block] for block in _threads.split(len(rows), -(-len(rows) // size)))

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> Responses:
        indices = np.arange(rows.start, rows.stop, dtype=np.int64)
        return self._span(candidates, indices, rows, repeats, key, timed, threads)

    def simulate_once(
        self, candidates: Array, chosen: Array, key: int, timed: bool, threads: int
    ) -> Responses:
        span = range(chosen[0], chosen[-1] + 1)
        found = self._span(candidates, chosen.astype(np.int64), span, 1, key, timed, threads)
        return found if len(span) == len(chosen) else found.at(np.s_[:, chosen - span.start])

    def _span(
        self,
        candidates: Array,
        rows: Array,
        span: range,
        repeats: int,
        key: int,
        timed: bool,
        threads: int,
    ) -> Responses:
        """Responses for a span of rows, of which only `rows` are simulated."""
        shape = (len(candidates), len(span), self.bound.lists.width)
        recalls = np.zeros(shape, dtype=np.int16)
        times = np.zeros(shape) if timed else None
        shared = (span.start, repeats, key, recalls, times)
        self.bound.run(self.kernel, candidates, rows, repeats, threads, *shared)
        return Responses(recalls, times)
