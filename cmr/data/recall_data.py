"""The data set that readers make, models simulate and measures count."""

import hashlib
from collections.abc import Mapping
from inspect import signature
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.data import arrays
from cmr.data.arrays import Array, frozen
from cmr.data.folds import deal
from cmr.data.study_lists import StudyLists, check_lists
from cmr.errors import InputError, unknown, whole_number
from cmr.limits import MAX_LIST_LENGTH, MAX_RESPONSES

if TYPE_CHECKING:
    import pandas as pd

INTRUSION = -1

_CODES = "recalls are serial positions from 1, with -1 for an intrusion and 0 to pad"


class RecallData:
    """Free-recall lists and the responses to them. Immutable.

    Parameters
    ----------
    recalls : (lists, responses)
        Serial positions from 1. 0 pads, -1 is an intrusion, a repeat is the position again.
    list_length : int or (lists,), optional
        May be left out when `presented` or `source` gives it.
    presented : (lists, positions), optional
        Each item's row of `similarity` and `words`, from 0. -1 pads short lists.
    source : (lists, positions), optional
        Each item's task or category, as any labels.
    subject : label or (lists,), optional
    times : (lists, responses), optional
        Milliseconds from the start of recall. NaN where unknown; padding is stored as 0.
    similarity : (pool, pool), optional
        Row i holds the support that word i receives from each other word.
    words : (pool,), optional
    recall_period : float, optional
        Milliseconds allowed for recall.
    fields : mapping, optional
        Further arrays by name, per list (session, list_type) or per item (condition).

    Examples
    --------
    >>> data = RecallData([[3, 1, -1], [2, 0, 0]], list_length=3, subject=["a", "b"])
    >>> data[data.subject == "a"].recalls.tolist()
    [[3, 1, -1]]
    """

    __slots__ = ("_lists", "_recalls", "_repeats", "_times")

    def __init__(
        self,
        recalls: ArrayLike,
        list_length: ArrayLike | None = None,
        presented: ArrayLike | None = None,
        source: ArrayLike | None = None,
        subject: ArrayLike | None = None,
        times: ArrayLike | None = None,
        similarity: ArrayLike | None = None,
        words: ArrayLike | None = None,
        recall_period: float | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        given = arrays.matrix("recalls", recalls, 0)
        self._lists = check_lists(
            len(given),
            list_length,
            presented,
            source,
            subject,
            similarity,
            words,
            recall_period,
            fields,
        )
        self._recalls = _check_recalls(given, self._lists.list_length)
        self._times = None if times is None else _check_times(times, self._recalls)
        self._repeats = 1

    @classmethod
    def from_checked(
        cls, lists: StudyLists, recalls: Array, times: Array | None, repeats: int = 1
    ) -> "RecallData":
        """Wrap arrays that are known to be valid, with `repeats` rows of responses per list."""
        data = cls.__new__(cls)
        data._lists = lists
        data._recalls = frozen(recalls)
        data._times = None if times is None else frozen(times)
        data._repeats = repeats
        return data

    @property
    def compact(self) -> tuple[StudyLists, int]:
        """The lists, and how many consecutive rows share each: simulations do not copy them."""
        return self._lists, self._repeats

    @property
    def lists(self) -> StudyLists:
        """What was studied, with one row per row of `recalls`."""
        if self._repeats == 1:
            return self._lists
        return self._lists.take(np.arange(len(self)) // self._repeats)

    @property
    def recalls(self) -> Array:
        return self._recalls

    @property
    def times(self) -> Array | None:
        return self._times

    @property
    def list_length(self) -> Array:
        return self._per_row(self._lists.list_length)

    @property
    def subject(self) -> Array:
        return self._per_row(self._lists.subject)

    @property
    def presented(self) -> Array | None:
        return None if self._lists.presented is None else self._per_row(self._lists.presented)

    @property
    def source(self) -> Array | None:
        return None if self._lists.source is None else self._per_row(self._lists.source)

    @property
    def mixed_sources(self) -> Array:
        """Whether each list has more than one source."""
        return self._per_row(self._lists.mixed_sources)

    @property
    def fields(self) -> Mapping[str, Array]:
        fields = self._lists.fields
        return MappingProxyType({name: self._per_row(fields[name]) for name in fields})

    @property
    def similarity(self) -> Array | None:
        return self._lists.similarity

    @property
    def words(self) -> Array | None:
        return self._lists.words

    @property
    def recall_period(self) -> float | None:
        return self._lists.recall_period

    def _per_row(self, values: Array) -> Array:
        return values if self._repeats == 1 else frozen(values.repeat(self._repeats, axis=0))

    def __len__(self) -> int:
        return len(self._recalls)

    def __getitem__(self, key: Any) -> "RecallData":
        """The lists picked by a mask, indices, a slice or one index."""
        if isinstance(key, list) and not key:
            key = slice(0)
        if isinstance(key, str | tuple) or np.ndim(key) > 1:
            raise InputError("pick lists with a mask, indices or a slice; see also .select()")
        if np.asarray(key).dtype == bool:
            arrays.require_shape("the mask", np.asarray(key), (len(self),), "one value per list")
        rows = np.atleast_1d(np.arange(len(self))[key]).ravel()
        times = None if self._times is None else self._times[rows]
        return self.from_checked(
            self._lists.take(rows // self._repeats), self._recalls[rows], times
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_checked, (self._lists, self._recalls, self._times, self._repeats)

    def __repr__(self) -> str:
        lengths = "/".join(map(str, np.unique(self._lists.list_length)))
        subjects = len(self._lists.subjects[0])
        return f"<RecallData: lists={len(self):,}, length={lengths or 0}, subjects={subjects}>"

    def select(self, **conditions: Any) -> "RecallData":
        """The lists that meet every condition, such as ``select(list_type=2, session=[1, 2])``.

        A condition names a field, `subject`, `list_length`, `source` or `mixed_sources`, and gives
        one value or several. A per-item field keeps the lists whose items all match.
        """
        return self[self._per_row(self._lists.where(conditions))]

    def replace(self, **changes: Any) -> "RecallData":
        """A copy with some of the constructor's arguments changed."""
        for name in changes.keys() - ARGUMENTS:
            raise unknown("argument", name, ARGUMENTS)
        kept = {name: getattr(self, name) for name in ARGUMENTS if name not in changes}
        return RecallData(**kept, **changes)

    def folds(self, count: int, seed: int = 0) -> Array:
        """Deal each subject's lists into `count` folds, and return each list's fold from 0.

        Folds are balanced over the `list_type` field, list length and `mixed_sources`.
        """
        count = whole_number("the number of folds", count, 2)
        if len(self) < count:
            raise InputError(f"{len(self)} lists cannot be split {count} ways; give more lists")
        return deal(self.lists, count, np.random.default_rng(whole_number("seed", seed, 0)))

    def split(self, seed: int = 0) -> tuple["RecallData", "RecallData"]:
        """Halve each subject's lists, balanced over list types, into (train, test)."""
        fold = self.folds(2, seed)
        return self[fold == 0], self[fold == 1]

    def fingerprint(self) -> str:
        """A SHA-256 of everything that a fit can depend on."""
        digest = hashlib.sha256()
        parts = {name: getattr(self, name) for name in ARGUMENTS if name != "fields"}
        for name, part in [*parts.items(), *sorted(self.fields.items())]:
            array = np.asarray(part)
            digest.update(f"{name}{array.shape}".encode())
            if array.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(array, dtype="<f8").tobytes())
            else:
                digest.update("\0".join(map(str, array.ravel().tolist())).encode())
        return digest.hexdigest()

    def to_frame(self) -> "pd.DataFrame":
        """A long table with a row per study or recall event, in psifr's layout."""
        from cmr.data.frame import to_frame

        return to_frame(self)


ARGUMENTS = tuple(signature(RecallData).parameters)
"""The constructor's arguments, each of which is also an attribute."""


def _check_recalls(given: Array, lengths: Array) -> Array:
    if given.shape[1] > MAX_RESPONSES:
        raise InputError(
            f"recalls has {given.shape[1]:,} responses per list, past the limit of "
            f"{MAX_RESPONSES:,}; lists go in rows, so it may need transposing"
        )
    given = arrays.numbers("recalls", given)
    past_end = given > lengths[:, None]
    if past_end.any():
        length = lengths[past_end.any(axis=1).argmax()]
        arrays.refuse("recalls", given, past_end, f"that list has only {length} items; {_CODES}")
    recalls = arrays.integers("recalls", given, INTRUSION, MAX_LIST_LENGTH, np.int16, _CODES)
    after_padding = np.zeros(recalls.shape, dtype=bool)
    after_padding[:, 1:] = (recalls[:, :-1] == 0) & (recalls[:, 1:] != 0)
    arrays.refuse("recalls", recalls, after_padding, f"it follows a 0, but {_CODES} at the end")
    return frozen(recalls)


def _check_times(times: ArrayLike, recalls: Array) -> Array:
    given = arrays.numbers("times", arrays.matrix("times", times, np.nan))
    arrays.require_shape("times", given, recalls.shape, "one time per cell of recalls")
    checked = np.where(recalls != 0, given, 0).astype(np.float64)
    wrong = (checked < 0) | np.isinf(checked)
    arrays.refuse("times", checked, wrong, "give ms since recall began, or NaN where unknown")
    return frozen(checked)
