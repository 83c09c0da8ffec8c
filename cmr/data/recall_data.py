"""`RecallData`: study lists and the responses to them."""

import hashlib
from collections.abc import Mapping
from copy import copy
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmr._threads import cached_property
from cmr.data import arrays, responses
from cmr.data.account import Account
from cmr.data.arrays import Array, frozen
from cmr.data.responses import INTRUSION
from cmr.data.selection import Selectable
from cmr.data.study_lists import RepeatedLists, StudyLists
from cmr.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

_MOST_SUBJECTS_APART = 50_000
"""A curve holds a row for each subject, so past this number some repeats are pooled."""


class RecallData(Selectable):
    """Free-recall lists and the responses to them. Immutable.

    Each parameter is also an attribute, as a read-only array.

    Parameters
    ----------
    recalls : (lists, responses)
        Serial positions from 1. 0 pads, -1 is an intrusion, a repeat is the position again. A word
        that was studied twice may be given by either position, and is stored by its first.
    list_length, presented, source, subject : optional
        As in `StudyLists`.
    times : (lists, responses), optional
        Milliseconds from the start of recall. NaN where unknown; padding is stored as 0.
    similarity, words, recall_period, fields : optional
        As in `StudyLists`.
    recalled : (lists, responses), optional
        Each response's row of `words`, from 0, or -1 for padding and for an unknown word. Needed
        only to say which words intruded. Other words follow from `recalls` and `presented`.
    rejected : (lists, responses) of bool, optional
        In externalised recall, the responses that were said but marked as not from this list.

    Attributes
    ----------
    lists : StudyLists
        What was studied, with one row per row of `recalls`.
    account : Account
        How `cmr.load` read the input, and what it left out. A selection keeps the whole account.

    Examples
    --------
    >>> data = RecallData([[3, 1, -1], [2, 0, 0]], list_length=3, subject=["a", "b"])
    >>> data[data.subject == "a"].recalls.tolist()
    [[3, 1, -1]]
    """

    lists: StudyLists
    recalls: Array
    times: Array | None
    rejected: Array | None
    account: Account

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
        recall_period: ArrayLike | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
        recalled: ArrayLike | None = None,
        rejected: ArrayLike | None = None,
    ) -> None:
        given = arrays.matrix("recalls", recalls, 0)
        lists = StudyLists(
            list_length,
            len(given),
            presented=presented,
            source=source,
            subject=subject,
            similarity=similarity,
            words=words,
            recall_period=recall_period,
            fields=fields,
        )
        checked = responses.check_recalls(given, lists)
        self._store(
            lists,
            checked,
            None if times is None else responses.check_times(times, checked),
            None if recalled is None else responses.check_recalled(recalled, checked, lists),
            None if rejected is None else responses.check_rejected(rejected, checked),
        )
        if self.times is not None:
            responses.refuse_seconds("times", self.times)

    @classmethod
    def from_checked(
        cls,
        lists: StudyLists,
        recalls: Array,
        times: Array | None,
        repeats: int = 1,
        recalled: Array | None = None,
        rejected: Array | None = None,
    ) -> "RecallData":
        """Wrap arrays that are known to be valid, with `repeats` rows of responses per list.

        With `recalled`, words can intrude from other lists, so each repeat is a session of its own.

        :meta private:
        """
        if repeats > 1:
            lists = RepeatedLists(lists, repeats, as_sessions=recalled is not None)
        data = cls.__new__(cls)
        data._store(lists, recalls, times, recalled, rejected)
        return data

    def _store(
        self,
        lists: StudyLists,
        recalls: Array,
        times: Array | None,
        recalled: Array | None,
        rejected: Array | None,
    ) -> None:
        times, rejected = (None if each is None else frozen(each) for each in (times, rejected))
        vars(self).update(lists=lists, recalls=frozen(recalls), times=times, rejected=rejected)
        vars(self)["account"] = Account()
        if recalled is not None:
            vars(self)["recalled"] = frozen(recalled)

    def carrying(self, account: Account, times: ArrayLike | None = None) -> "RecallData":
        """Attach an account to newly made data, and optionally times that are known to be in ms.

        :meta private:
        """
        vars(self)["account"] = account
        if times is not None:
            vars(self)["times"] = responses.check_times(times, self.recalls)
        return self

    def with_repeats_apart(self) -> "RecallData":
        """A view of a simulation in which measures count each repeat as a new set of subjects.

        A mean of subjects' ratios, such as the lag-CRP, depends on how many lists each subject has.
        A true model therefore matches the data only if its repeats are not pooled.

        :meta private:
        """
        labels, codes = self.lists.subjects
        sets = min(self.lists.repeats, _MOST_SUBJECTS_APART // len(labels))
        # A lone subject's errors are between lists, and far larger than the bias of one ratio.
        if sets < 2 or len(labels) == 1:
            return self
        lists, repeat = copy(self.lists), np.arange(len(self), dtype=np.int32) % self.lists.repeats
        vars(lists)["subjects"] = labels.repeat(sets), codes * sets + repeat % sets
        data = copy(self)
        vars(data)["lists"] = lists
        return data

    @cached_property
    def recalled(self) -> Array:
        """(lists, responses) int32: each response's row of `words`; -1 if unknown or padding."""
        return frozen(responses.words_at(self.recalls, self.lists))

    @property
    def names_intrusions(self) -> bool:
        """Whether the data say which word was given for at least one intrusion."""
        return "recalled" in vars(self) and bool(
            (self.recalled[self.recalls == INTRUSION] >= 0).any()
        )

    @property
    def pool_size(self) -> int:
        """The number of `words` in the word pool. Words that only intruded come after these."""
        if self.similarity is not None:
            return len(self.similarity)
        if self.words is None or self.presented is None:
            return 0
        own = np.ones(len(self.words), dtype=bool)
        own[self.recalled[self.recalled >= 0]] = False
        own[self.presented[self.presented >= 0]] = True
        return int(np.flatnonzero(own).max(initial=-1)) + 1

    @property
    def list_length(self) -> Array:
        """(lists,) int32: the number of study positions."""
        return self.lists.list_length

    @property
    def subject(self) -> Array:
        """(lists,): who studied each list."""
        return self.lists.subject

    @property
    def presented(self) -> Array | None:
        """(lists, positions) int32: each item's row of `words` and `similarity`; -1 pads."""
        return self.lists.presented

    @property
    def source(self) -> Array | None:
        """(lists, positions): each item's task or category."""
        return self.lists.source

    @property
    def mixed_sources(self) -> Array:
        """(lists,) bool: the lists with more than one source."""
        return self.lists.mixed_sources

    @property
    def fields(self) -> Mapping[str, Array]:
        """Further arrays by name, each (lists,) or (lists, positions)."""
        return self.lists.fields

    @property
    def similarity(self) -> Array | None:
        """(pool, pool): row i is the support that word i receives from each other word."""
        return self.lists.similarity

    @property
    def similarity_origin(self) -> dict[str, str] | None:
        """The `model` and `revision` of the embedding behind `similarity`, or None."""
        return self.lists.similarity_origin

    @property
    def words(self) -> Array | None:
        """(pool,) str: the words that were studied, and those that intruded."""
        return self.lists.words

    @property
    def recall_period(self) -> float | Array | None:
        """Milliseconds allowed for recall: (lists,) if they differ, with infinity for no limit."""
        return self.lists.recall_period

    def __len__(self) -> int:
        return len(self.recalls)

    def __reduce__(self) -> tuple[Any, ...]:
        recalled = self.recalled if self.names_intrusions else None
        parts = self.lists, self.recalls, self.times, 1, recalled, self.rejected
        return self.from_checked, parts, {"account": self.account}

    def __repr__(self) -> str:
        return repr(self.lists).replace("StudyLists", "RecallData")

    def take(self, rows: Array) -> "RecallData":
        """The lists at the integer indices `rows`, in that order, with their responses.

        :meta private:
        """
        return self.from_checked(
            self.lists.take(rows),
            self.recalls[rows],
            None if self.times is None else self.times[rows],
            recalled=self.recalled[rows] if "recalled" in vars(self) else None,
            rejected=None if self.rejected is None else self.rejected[rows],
        ).carrying(self.account)

    @property
    def _lists(self) -> StudyLists:
        return self.lists

    def replace(self, **changes: Any) -> "RecallData":
        """Make a copy with some parts changed.

        Parameters
        ----------
        **changes
            Any of the constructor's arguments. New `recalls` or `presented` discard the words of
            the old intrusions, unless `recalled` is given too. New `recalls` discard `rejected`.
        """
        for name in changes.keys() - ARGUMENTS:
            raise unknown("argument", name, ARGUMENTS)
        kept = {name: getattr(self, name) for name in _FIRST_ARGUMENTS if name not in changes}
        if not changes.keys() & {"recalls", "rejected"}:
            kept["rejected"] = self.rejected
        if self.names_intrusions and not changes.keys() & {"recalls", "presented", "recalled"}:
            words = changes.get("words")
            in_pool = True if words is None else self.recalled < np.size(words)
            kept["recalled"] = np.where(in_pool, self.recalled, -1)
        times = kept.pop("times", None)
        data = RecallData(**kept, **changes).carrying(self.account, times)
        data.lists.inherit_places([self.lists])
        if "similarity" not in changes:
            data.lists.set_similarity_origin(self.similarity_origin)
        return data

    def fingerprint(self) -> str:
        """A SHA-256 hash, in hexadecimal, of everything in the data that can affect a fit."""
        digest = hashlib.sha256()
        names = [name for name in _FIRST_ARGUMENTS if name != "fields"]
        names += ["recalled"] * self.names_intrusions + ["rejected"] * (self.rejected is not None)
        parts = {name: getattr(self, name) for name in names}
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
        from cmr.data.frame import list_columns, to_frame

        return to_frame(
            self.lists,
            self.recalls,
            self.times,
            self.recalled,
            self.rejected,
            list_columns(self.lists),
        )


ARGUMENTS = tuple(signature(RecallData).parameters)
"""The constructor's arguments, each of which is also an attribute."""

_FIRST_ARGUMENTS = ARGUMENTS[: ARGUMENTS.index("recalled")]


def study_lists_of(given: StudyLists | RecallData) -> StudyLists:
    """The `StudyLists` of a data set. `StudyLists` are returned unchanged."""
    if isinstance(given, RecallData):
        return given.lists
    if isinstance(given, StudyLists):
        return given
    raise InputError(
        f"expected StudyLists or RecallData, not a {type(given).__name__}; read data with cmr.load"
    )


def as_data(given: StudyLists | RecallData) -> RecallData:
    """Wrap `StudyLists` in a data set with no responses. `RecallData` is returned unchanged."""
    if isinstance(given, RecallData):
        return given
    lists = study_lists_of(given)
    return RecallData.from_checked(lists, np.zeros((len(lists), 0), dtype=np.int16), None)
