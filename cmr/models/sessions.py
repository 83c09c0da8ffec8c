"""Lists grouped into sessions for CMR2's kernel, which simulates or traces them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from cmr import _threads
from cmr._kernels import _sessions
from cmr._kernels._sessions import ITEM_PARAMETER_NAMES, N_LANES, PARAMETER_NAMES, Follower
from cmr.data import RecallData, StudyLists
from cmr.data.arrays import Array
from cmr.data.responses import Responses
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_SESSION_ITEMS, MAX_SIMULATED_ITEMS, MAX_STEPS
from cmr.models.conditions import Conditions, level_code

_LIST_NUMBERS = ("list", "trial")
"""Fields that, where they hold whole numbers, count a session's lists."""

_BYTES_PER_THREAD = 2**27
_LONGEST_STRETCH = 8
_COST_OF_DRAWS = 4
"""What a step's draws cost, in steps."""


def session_name(lists: StudyLists, index: int) -> str:
    """The session of a list, in words."""
    name = f"subject {lists.subject[index]}"
    if "session" in lists.fields:
        return f"session {np.ravel(lists.fields['session'][index])[0]} of {name}"
    return f"the one session of {name}"


def check_sessions(lists: StudyLists) -> None:
    """Refuse data whose sessions have gaps, are out of order, or do not name their words."""
    if lists.presented is None:
        raise InputError(
            "CMR2 follows words from list to list, but these data do not say which were studied; "
            "give presented=, each item's number in the word pool"
        )
    if (lists.places < 0).any():
        raise InputError(
            "these lists come from groups that divide sessions between them, so their order is "
            "unknown, but CMR2 needs it; load a group that holds whole sessions"
        )
    order = np.argsort(lists.sessions, kind="stable")
    continues = np.diff(lists.sessions[order]) == 0
    if (broken := continues & (np.diff(lists.places[order]) != 1)).any():
        raise InputError(
            f"lists of {session_name(lists, order[broken.argmax()])} were left out or reordered, "
            "but CMR2 carries memory from each list to the next; give it whole sessions, as from "
            "data.split(whole_sessions=True), and select in the measures: 'spc[list_type=1]'"
        )
    for name in _LIST_NUMBERS:
        numbers = lists.fields.get(name)
        if numbers is None or numbers.ndim != 1 or numbers.dtype.kind not in "iu":
            continue
        if (broken := continues & (np.diff(numbers[order].astype(np.int64)) != 1)).any():
            before, after = order[broken.argmax() :][:2]
            raise InputError(
                f"in {session_name(lists, before)}, {name} {numbers[after]} follows {name} "
                f"{numbers[before]}, but CMR2 needs every list in the order studied; give all the "
                "lists, with a field called session if a subject had several"
            )
    n_items = np.bincount(lists.sessions, lists.list_length)[lists.sessions]
    if n_items.max(initial=0) > MAX_SESSION_ITEMS:
        raise InputError(
            f"{session_name(lists, int(n_items.argmax()))} studies {n_items.max():,.0f} words, "
            f"past the limit of {MAX_SESSION_ITEMS:,}; tell sessions apart with a field called "
            "session"
        )


class Sources(NamedTuple):
    """The source-context unit of each item and word.

    Units are numbered from 0 in each session. The neutral source has no unit, and is coded -1."""

    of_item: Array
    """(lists, width)"""
    of_word: Array
    """At each word's first presentation, in the order of `Sessions.words`."""
    n_units: Array
    """(sessions,)"""


class Sessions:
    """Checked lists by session, with each session's words numbered from 0 in the pool's order.

    Attributes
    ----------
    order, first_list
        The lists of session s are ``order[first_list[s] : first_list[s + 1]]``.
    words, first_word
        Likewise, the pool rows of its words.
    studied : (lists, width)
        Each item's number among the words of its session.
    n_competitors, max_outputs : (lists,)
    n_items, n_words, n_units : (sessions,)
        For each session: the study events, the distinct words, and the most words in any race.
    """

    def __init__(self, lists: StudyLists, model: Any) -> None:
        assert lists.presented is not None
        self.lists, self._model = lists, model
        session, lengths = lists.sessions, lists.list_length
        self.order = np.argsort(session, kind="stable")
        self.first_list = np.r_[0, np.bincount(session).cumsum()]
        self.n_items = np.bincount(session, lengths).astype(np.int64)

        self._pool, rows = np.unique(lists.presented[lists.studied], return_inverse=True)
        of_item = session.astype(np.int64).repeat(lengths)
        pairs, self._firsts, numbers = np.unique(of_item * len(self._pool) + rows, True, True)
        self.rows = (pairs % len(self._pool)).astype(np.int32)
        self.words = self._pool[self.rows].astype(np.int32)
        self.n_words = np.bincount(pairs // len(self._pool))
        self.first_word = np.r_[0, self.n_words.cumsum()]
        self.studied = np.zeros(lists.studied.shape, dtype=np.int32)
        self.studied[lists.studied] = numbers - self.first_word[of_item]

        wanted, self.max_outputs = model._limits(lengths)
        self.n_competitors = np.minimum(wanted, self.n_words[session]).astype(np.int32)
        self.n_units = np.zeros_like(self.n_words)
        np.maximum.at(self.n_units, session, self.n_competitors)

    def similarity(self, dtype: type) -> Array | None:
        """[giver, receiver] among the studied words, as `rows` numbers them.

        The diagonal is 0, and so is the padding that makes each row a whole number of vectors.
        """
        if self.lists.similarity is None:
            return None
        size = len(self._pool)
        chosen: Array = self.lists.similarity.take(self._pool, axis=0).astype(dtype, copy=False)
        chosen -= self._model.similarity_offset
        padded: Array = np.zeros((size, size + -size % N_LANES), dtype)
        padded[:, :size] = chosen.T[self._pool]
        np.fill_diagonal(padded, 0)
        return padded

    @cached_property
    def sources(self) -> Sources:
        lists, neutral = self.lists, self._model.neutral_source
        has_unit = lists.studied.copy()
        if neutral is not None and lists.source is not None:
            has_unit &= lists.source_codes != level_code(lists, "source", str(neutral))
        session, n_codes = lists.sessions[has_unit.nonzero()[0]], lists.source_codes.max() + 1
        keys = session.astype(np.int64) * n_codes + lists.source_codes[has_unit]
        pairs, numbers = np.unique(keys, return_inverse=True)
        n_units = np.bincount(pairs // n_codes, minlength=len(self.n_words)).astype(np.int32)
        of_item = np.full(has_unit.shape, -1, dtype=np.int32)
        of_item[has_unit] = numbers - (n_units.cumsum() - n_units)[session]
        return Sources(of_item, of_item[lists.studied][self._firsts], n_units)


def kernel_values(conditions: Conditions, candidates: Array) -> Array:
    """The kernel's parameter values, shaped (candidates, kinds of list, parameters)."""
    rows = conditions.kinds[1]
    return np.concatenate([conditions.values(n, candidates, rows) for n in PARAMETER_NAMES], axis=2)


def item_values(conditions: Conditions, candidates: Array, rows: Array) -> tuple[Array, Array]:
    """The per-item parameter values of the lists at `rows`, and each list's kind.

    The values are shaped (candidates, kinds of list, width, per-item parameters).
    """
    kinds = np.zeros(len(conditions.lists), dtype=np.int32)
    if all(term.base not in ITEM_PARAMETER_NAMES for term in conditions.terms):
        rows = rows[:1]
    kinds[rows] = np.arange(len(rows))
    items = np.empty(
        (len(candidates), len(rows), conditions.lists.width, len(ITEM_PARAMETER_NAMES))
    )
    for column, name in enumerate(ITEM_PARAMETER_NAMES):
        items[..., column] = conditions.values(name, candidates, rows)
    return items, kinds


@dataclass(frozen=True)
class SessionSimulator:
    """CMR2's kernel bound to some sessions. See `Simulator`."""

    conditions: Conditions
    sessions: Sessions
    candidates_per_call = N_LANES

    @cached_property
    def _similarity(self) -> Array | None:
        return self.sessions.similarity(np.float32)

    @cached_property
    def _breaks(self) -> Array:
        """The indices at which the lists can be cut without splitting a session."""
        sessions = self.sessions
        last = sessions.order[sessions.first_list[1:] - 1][sessions.lists.sessions]
        return np.flatnonzero(np.maximum.accumulate(last) == np.arange(len(last))) + 1

    def blocks(self, repeats: int, size: int) -> Iterator[range]:
        # A session that a block cuts is simulated again for the next, which is slow but keeps
        # memory bounded where sessions are interleaved or very often repeated.
        start, breaks = 0, self._breaks * repeats
        while start < breaks[-1]:
            nearest = breaks[breaks.searchsorted(min(start + size, breaks[-1]))]
            stop = min(int(nearest), start + _LONGEST_STRETCH * size)
            yield range(start, stop)
            start = stop

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> Responses:
        first_rows = np.arange(len(self.sessions.lists), dtype=np.int64) * repeats - rows.start
        touched = np.arange(rows.start // repeats, ceil(rows.stop / repeats))
        responses = self._blank(len(candidates), len(rows), timed)
        return self._fill(responses, candidates, touched, first_rows, repeats, key, threads)

    def simulate_once(
        self, candidates: Array, chosen: Array, key: int, timed: bool, threads: int
    ) -> Responses:
        """A row for each of the `chosen` lists, as `simulate` gives it with one repeat."""
        first_rows = np.full(len(self.sessions.lists), -1, dtype=np.int64)
        first_rows[chosen] = np.arange(len(chosen))
        responses = self._blank(len(candidates), len(chosen), timed)
        return self._fill(responses, candidates, chosen, first_rows, 1, key, threads)

    def _fill(
        self,
        responses: Responses,
        candidates: Array,
        touched: Array,
        first_rows: Array,
        repeats: int,
        key: int,
        threads: int,
    ) -> Responses:
        """Simulate the sessions that hold the `touched` lists. `first_rows` places the output."""
        sessions, kinds = self.sessions, self.conditions.kinds[0]
        values = kernel_values(self.conditions, candidates)
        semantic = values[..., PARAMETER_NAMES.index("semantic_scale")].any()
        drifts = values[..., PARAMETER_NAMES.index("source_drift_rate")].any()
        sources = sessions.sources if drifts else None
        kernel = partial(
            _sessions.simulate, sessions, self._similarity if semantic else None, sources
        )
        needed = np.unique(sessions.lists.sessions[touched])
        studied = np.flatnonzero(np.isin(sessions.lists.sessions, needed))
        items, item_kinds = item_values(self.conditions, candidates, studied)

        tasks: list[_threads.Task] = []
        # The number of units decides which draw goes where, so a race holds only sessions alike.
        for n_units in np.unique(sessions.n_units[needed]):
            alike = needed[sessions.n_units[needed] == n_units]
            jobs = (alike[:, None].astype(np.int64) * repeats + np.arange(repeats)).ravel()
            n_rows = sessions.n_items[alike].max() + (2 * sources.n_units.max() if sources else 0)
            n_words = sessions.n_words[alike].max()
            network_bytes = (8 * n_rows + 4 * n_words * semantic) * n_words
            lanes = int(np.clip(_BYTES_PER_THREAD // network_bytes, 1, N_LANES))
            for group, chunk, shared in _plan(len(candidates), len(jobs), lanes, threads):
                n_lanes = len(values[group]) if shared else min(lanes, len(jobs[chunk]))
                own = [None if each is None else each[group] for each in responses]
                given = (values[group], kinds, items[group], item_kinds)
                placed = (first_rows, repeats, key, own)
                tasks.append(partial(kernel, given, jobs[chunk], n_lanes, shared, *placed))
        _threads.run(tasks, threads)
        return responses

    def _blank(self, n_candidates: int, n_rows: int, timed: bool) -> Responses:
        shape = (n_candidates, n_rows, int(self.sessions.max_outputs.max(initial=0)))
        if np.prod(shape, dtype=float) > MAX_SIMULATED_ITEMS:
            raise InputError(
                f"{n_candidates * n_rows:,} lists of up to {shape[2]} outputs are past the limit "
                f"of {MAX_SIMULATED_ITEMS:,} simulated items; lower max_outputs or the repeats"
            )
        externalized = self.conditions.model.parameters["externalized"]
        return Responses(
            recalls=np.zeros(shape, dtype=np.int16),
            times=np.zeros(shape) if timed else None,
            recalled=np.full(shape, -1, dtype=np.int32),
            rejected=np.zeros(shape, dtype=bool) if externalized else None,
        )


def _plan(
    n_candidates: int, n_jobs: int, lanes: int, threads: int
) -> list[tuple[slice, slice, bool]]:
    """Each task's candidates and jobs, and whether its lanes hold candidates instead of jobs."""
    per_thread = ceil(n_jobs / threads)
    calls = ceil(n_candidates / lanes)
    by_candidate = per_thread * calls * (1 + _COST_OF_DRAWS / N_LANES)
    by_job = ceil(per_thread / lanes) * n_candidates * (1 + _COST_OF_DRAWS)
    shared = by_candidate <= by_job
    groups = _threads.split(n_candidates, calls if shared else n_candidates)
    chunks = _threads.split(n_jobs, threads * (1 + min(7, per_thread // 256) * (threads > 1)))
    return [(group, chunk, shared) for group in groups for chunk in chunks]


TIME_OUT = -1

Races = Sequence[Sequence[tuple[int, int]]]


@dataclass(frozen=True, eq=False)
class SessionTrace:
    """The recall of one list under `CMR2`, after the earlier lists of its session.

    Attributes
    ----------
    words : (words,) int
        The pool rows of the session's words, those of later lists too, in ascending order.
    winners : (races,) int
        The pool row of each race's winner, or -1 for a time-out.
    support, thresholds : (races, words)
        Before each race. Support is not yet clipped at 0.
    competitors : (races, words) bool
        The words that took part.
    source_context : (races, sources)
        Before each race, over the session's sources but the neutral one, in ascending order.
    match : (races,)
        The overlap of context with what the winner reinstates, plus the parts that `list_support`
        and `source_match_weight` give. NaN for a time-out.
    is_output : (races,) bool
        Whether the model would say the winner.
    times : (races,)
        The clock after each win, in ms. NaN for a time-out. All NaN unless `races` were given.
    context_length : float
        The length of context after the last race.
    """

    words: Array
    winners: Array
    support: Array
    thresholds: Array
    competitors: Array
    source_context: Array
    match: Array
    is_output: Array
    times: Array
    context_length: float


def trace_session(model: Any, data: RecallData, n_lists: int, races: Races | None) -> SessionTrace:
    """Run the first `n_lists` lists of one session, and trace the last one."""
    if races is not None and not isinstance(races, Sequence | np.ndarray):
        raise InputError(f"races is {races!r}; give each list's races as (word, steps) pairs")
    if races is not None and len(races) < n_lists:
        raise InputError(
            f"races covers {len(races)} lists of the session; give its first {n_lists}"
        )
    sessions, conditions = Sessions(data.lists, model), Conditions(model, data.lists)
    values = kernel_values(conditions, model.vector[None])[0, conditions.kinds[0]]
    items, item_kinds = item_values(conditions, model.vector[None], np.arange(len(data)))
    words = sessions.words
    network = Follower(sessions, 0, sessions.similarity(np.float64), sessions.sources)
    for index in range(n_lists):
        network.study(values[index], items[0, item_kinds[index]])
        rows = []
        own = _responses(data, sessions, index) if races is None else _checked(races[index], words)
        for winner, steps in own:
            before, result = network.before_race(), (np.nan, False, np.nan)
            if winner == TIME_OUT:
                network.time_out()
            else:
                result = network.retrieve(int(np.searchsorted(words, winner)), steps)
            rows.append((winner, *before, *result))

    def column(number: int, dtype: type, *shape: int) -> Array:
        return np.array([row[number] for row in rows], dtype=dtype).reshape(len(rows), *shape)

    return SessionTrace(
        words=words,
        winners=column(0, int),
        support=column(1, float, len(words)),
        thresholds=column(2, float, len(words)),
        competitors=column(3, bool, len(words)),
        source_context=column(4, float, sessions.sources.n_units[0]),
        match=column(5, float),
        is_output=column(6, bool),
        times=column(7, float) * (np.nan if races is None else 1),
        context_length=network.context_length,
    )


def _responses(data: RecallData, sessions: Sessions, index: int) -> Iterator[tuple[int, int]]:
    """Yield a list's responses as untimed races, then a time-out unless the outputs ran out."""
    said = data.recalled[index]
    said = said[np.isin(said, sessions.words)]
    yield from ((word, -1) for word in said.tolist())
    if len(said) < sessions.max_outputs[index]:
        yield TIME_OUT, 0


def _checked(races: Any, words: Array) -> Iterator[tuple[int, int]]:
    for race in races if np.iterable(races) else [races]:
        if np.shape(race) != (2,):
            raise InputError(f"races holds {race!r}; give each list's races as (word, steps) pairs")
        word = whole_number("a race's winner", race[0], TIME_OUT)
        if word != TIME_OUT and word not in words:
            raise InputError(f"word {word} cannot win a race, as the session does not study it")
        yield word, whole_number("a race's steps", race[1], 0, MAX_STEPS)
