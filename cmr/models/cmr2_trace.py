"""CMR2's state through one list of a session, laid out for reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmr._kernels._sessions import Follower
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.limits import MAX_STEPS
from cmr.models.sessions import Sessions

TIME_OUT = -1

Races = Sequence[Sequence[tuple[int, int]]]


@dataclass(frozen=True, eq=False)
class SessionTrace:
    """The recall of one list under `CMR2`, after all that its session held before.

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
    match : (races,)
        The overlap of context with what the winner reinstates. NaN for a time-out.
    is_output : (races,) bool
        Whether the model would say the winner.
    times : (races,)
        The clock after each win, in ms. NaN for a time-out, and unless `races` were given.
    context_length : float
        The length of context after the last race.
    """

    words: Array
    winners: Array
    support: Array
    thresholds: Array
    competitors: Array
    match: Array
    is_output: Array
    times: Array
    context_length: float


def trace_session(
    data: RecallData, sessions: Sessions, values: Array, n_lists: int, races: Races | None
) -> SessionTrace:
    """Trace the last of the first `n_lists` of one session. `values` has a row for each list."""
    if races is not None and not isinstance(races, Sequence | np.ndarray):
        raise InputError(f"races is {races!r}; give each list's races as (word, steps) pairs")
    if races is not None and len(races) < n_lists:
        raise InputError(
            f"races covers {len(races)} lists of the session; give its first {n_lists}"
        )
    words = sessions.words
    network = Follower(sessions, 0, sessions.similarity(np.float64))
    for index in range(n_lists):
        network.study(values[index])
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
        match=column(4, float),
        is_output=column(5, bool),
        times=column(6, float) * (np.nan if races is None else 1),
        context_length=network.context_length,
    )


def _responses(data: RecallData, sessions: Sessions, index: int) -> Iterator[tuple[int, int]]:
    """A list's responses as races that take no time, and the time-out that they imply."""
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
