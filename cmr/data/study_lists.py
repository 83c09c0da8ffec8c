"""`StudyLists`: the lists that were studied, without the responses."""

import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from cmr._threads import cached_property
from cmr.data import arrays
from cmr.data.arrays import Array, frozen
from cmr.data.selection import Selectable
from cmr.errors import InputError, unknown, whole_number
from cmr.limits import MAX_LIST_LENGTH, MAX_MAGNITUDE, MAX_SIMULATED_ITEMS

PARTS = (
    "list_length",
    "presented",
    "source",
    "subject",
    "similarity",
    "words",
    "recall_period",
    "fields",
)
"""The constructor's arguments that are also attributes."""

BUILT_IN_FIELDS = ("subject", "list_length", "source", "mixed_sources")

REPEAT_FIELD = "simulated_repeat"
"""The field that tells apart repeated simulations of one session."""

LOST_SIMILARITY = "similarity_not_saved"
"""The name of the column that marks a table saved without its similarities."""

LOST_SIMILARITY_FIELDS = (LOST_SIMILARITY, "simulated_with_similarity")
"""The second name is the one that release 0.2 wrote."""


class StudyLists(Selectable):
    """Lists of items to study, which is all that a model needs to simulate recall. Immutable.

    Each parameter except `n_lists` is also an attribute, as a read-only array. Per-item arrays are
    as wide as the longest list.

    Parameters
    ----------
    list_length : int or (lists,), optional
        May be left out when `presented` or `source` gives it.
    n_lists : int, optional
        May be left out when another argument has a row per list.
    presented : (lists, positions), optional
        Each item's row of `similarity` and `words`, from 0. -1 pads short lists. A list may hold a
        word more than once.
    source : (lists, positions), optional
        Each item's task or category, as any labels.
    subject : label or (lists,), optional
    similarity : (pool, pool), optional
        Row i holds the support that word i receives from each other word. It need not be symmetric.
    words : (pool,), optional
        The word of each row. It may be longer than `similarity`, to hold words that only intruded.
    recall_period : float or (lists,), optional
        Milliseconds allowed for recall. It is kept as an array only if lists differ, with infinity
        for one that has no limit.
    fields : mapping, optional
        Further arrays by name, per list (session, list_type) or per item (condition). The lists of
        one subject and `session` stand in the order in which they were studied.

    Examples
    --------
    >>> StudyLists(list_length=10, n_lists=100)
    <StudyLists: lists=100, length=10, subjects=1>
    >>> lists = StudyLists(source=[list("aabb"), list("aaa")], subject=[1, 2])
    >>> lists.select(mixed_sources=True).subject.tolist()
    [1]
    """

    list_length: Array
    presented: Array | None
    source: Array | None
    subject: Array
    similarity: Array | None
    words: Array | None
    recall_period: float | Array | None
    fields: Mapping[str, Array]
    repeats: int = 1
    """How many consecutive rows a simulation made of each list."""
    similarity_origin: dict[str, str] | None = None
    """The `model` and `revision` of the embedding behind `similarity`, or None."""
    _places: Array | None = None
    """The stored `places`, set when a selection may have changed the order of the rows."""

    def __init__(
        self,
        list_length: ArrayLike | None = None,
        n_lists: int | None = None,
        *,
        presented: ArrayLike | None = None,
        source: ArrayLike | None = None,
        subject: ArrayLike | None = None,
        similarity: ArrayLike | None = None,
        words: ArrayLike | None = None,
        recall_period: ArrayLike | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if n_lists is None:
            others = fields.values() if isinstance(fields, Mapping) else ()
            n_lists = count_lists(presented, source, list_length, subject, recall_period, *others)
        count = whole_number("n_lists", n_lists, 0, MAX_SIMULATED_ITEMS)
        given = (list_length, presented, source, subject, similarity, words, recall_period, fields)
        self.__setstate__(check_lists(count, *given))

    def __getstate__(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in (*PARTS, "_places", "similarity_origin")}
        return parts | {"fields": dict(self.fields)}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        for value in (*parts.values(), *parts["fields"].values()):
            if isinstance(value, np.ndarray):
                frozen(value)
        vars(self).update(parts, fields=MappingProxyType(parts["fields"]))

    def __len__(self) -> int:
        return len(self.list_length)

    def __repr__(self) -> str:
        lengths = "/".join(map(str, np.unique(self.list_length)))
        subjects = len(self.subjects[0])
        return f"<StudyLists: lists={len(self):,}, length={lengths or 0}, subjects={subjects}>"

    @cached_property
    def width(self) -> int:
        """The length of the longest list."""
        return int(self.list_length.max(initial=0))

    @cached_property
    def studied(self) -> Array:
        """(lists, width) bool: the positions that each list has."""
        return frozen(studied_positions(self.list_length))

    @cached_property
    def subjects(self) -> tuple[Array, Array]:
        """The distinct subjects in order, and each list's int32 index among them."""
        labels, codes = arrays.encode("subject", self.subject)
        return frozen(labels), frozen(codes.astype(np.int32))

    @cached_property
    def recall_periods(self) -> Array:
        """(lists,) float64: the ms allowed for each list's recall, or infinity for no limit."""
        period = np.inf if self.recall_period is None else self.recall_period
        return frozen(np.full(len(self), period, dtype=np.float64))

    @property
    def distinct_periods(self) -> list[float | None]:
        """The recall periods that the lists have, in order, with None for no limit."""
        if not isinstance(self.recall_period, np.ndarray):
            return [self.recall_period]
        return [None if np.isinf(ms) else ms for ms in np.unique(self.recall_period).tolist()]

    @cached_property
    def sessions(self) -> Array:
        """(lists,) int32: each list's session, numbered from 0 across all subjects."""
        codes = self.subjects[1].astype(np.int64)
        for name in ("session", REPEAT_FIELD):
            if name in self.fields and len(self):
                values = self.fields[name].reshape(len(self), -1)[:, 0]
                within = arrays.encode(name, values.astype(str) if values.dtype == "O" else values)
                codes = np.unique(codes * len(within[0]) + within[1], return_inverse=True)[1]
        return frozen(codes.astype(np.int32))

    @cached_property
    def places(self) -> Array:
        """(lists,) int32: the number of earlier lists in each list's whole session; -1 if unknown.

        :meta private:
        """
        return _counted_places(self.sessions) if self._places is None else self._places

    @property
    def has_gaps(self) -> bool:
        """Whether any session has missing lists, or lists out of their order of study.

        :meta private:
        """
        if self.presented is None or self._places is None:
            return False
        return not np.array_equal(self._places, _counted_places(self.sessions))

    @property
    def lost_similarity(self) -> bool:
        """Whether the lists were loaded from a table that was saved without its similarities.

        :meta private:
        """
        return self.similarity is None and any(n in self.fields for n in LOST_SIMILARITY_FIELDS)

    @property
    def could_embed(self) -> bool:
        """Whether the lists have words, and no similarities yet.

        :meta private:
        """
        words = () if self.words is None else self.words.tolist()
        return self.similarity is None and any(word[:2].isalpha() for word in words)

    def set_places(self, places: ArrayLike) -> None:
        """Set `places` on newly made lists. -1 marks a list whose place in its session is unknown.

        :meta private:
        """
        vars(self)["_places"] = vars(self)["places"] = frozen(np.full(len(self), places, np.int32))

    def set_similarity_origin(self, origin: dict[str, str] | None) -> None:
        """Set `similarity_origin` on newly made lists.

        :meta private:
        """
        vars(self)["similarity_origin"] = origin

    def inherit_places(self, parts: Sequence["StudyLists"]) -> None:
        """Copy `places` from the parts that were joined to make these lists.

        If the lists were regrouped into new sessions, their places count from 0 again.

        :meta private:
        """
        if all(part._places is None for part in parts):
            return
        if len(parts) == 1 and not np.array_equal(parts[0].sessions, self.sessions):
            old, new = parts[0].sessions.astype(np.int64), self.sessions
            if not old.max() == new.max() == len(np.unique(old * len(self) + new)) - 1:
                return
        vars(self)["_places"] = frozen(np.concatenate([part.places for part in parts]))

    @cached_property
    def source_codes(self) -> Array:
        """(lists, width) int32: each item's source as a code from 0; 0 past a list's end."""
        codes = np.zeros((len(self), self.width), dtype=np.int32)
        if self.source is not None:
            codes[self.studied] = arrays.encode("source", self.source[self.studied])[1]
        return frozen(codes)

    @cached_property
    def mixed_sources(self) -> Array:
        """(lists,) bool: the lists with more than one source."""
        differs = self.source_codes != self.source_codes[:, :1]
        return frozen((differs & self.studied).any(axis=1))

    @cached_property
    def has_repeated_words(self) -> Array:
        """(lists,) bool: the lists that study a word more than once."""
        if self.presented is None:
            return frozen(np.zeros(len(self), dtype=bool))
        ordered = np.sort(self.presented, axis=1)
        return frozen(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1))

    @cached_property
    def first_positions(self) -> Array:
        """(lists, width) int16: where each item's word was first studied, from 1; 0 pads."""
        first = np.tile(np.arange(1, self.width + 1, dtype=np.int16), (len(self), 1))
        if self.presented is not None and self.has_repeated_words.any():
            items = self.presented[self.has_repeated_words]
            found = np.zeros(items.shape, dtype=np.int16)
            for column in reversed(range(self.width)):
                found[items == items[:, column, None]] = column + 1
            first[self.has_repeated_words] = found
        return frozen(first * self.studied)

    def field(self, name: str) -> Array:
        """A per-list or per-item array by name, whether built in or among `fields`.

        :meta private:
        """
        if name in self.fields:
            return self.fields[name]
        if name in BUILT_IN_FIELDS and getattr(self, name) is not None:
            return getattr(self, name)
        known = [built_in for built_in in BUILT_IN_FIELDS if getattr(self, built_in) is not None]
        raise unknown("field", name, [*known, *self.fields])

    def where(self, conditions: Mapping[str, Any]) -> Array:
        """(lists,) bool: the lists that `select` would keep.

        :meta private:
        """
        keep = np.ones(len(self), dtype=bool)
        for name, wanted in conditions.items():
            values = self.field(name)
            matches = np.zeros(values.shape, dtype=bool)
            for value in (
                wanted if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]
            ):
                matches |= values == value
                if isinstance(value, str) and not value.isascii():
                    for form in ("NFC", "NFD"):
                        matches |= values == normalize(form, value)
            keep &= matches if values.ndim == 1 else (matches | ~self.studied).all(axis=1)
        return keep

    def take(self, rows: Array) -> "StudyLists":
        """The lists at the integer indices `rows`, in that order.

        :meta private:
        """
        width = int(self.list_length[rows].max(initial=0))

        def pick(values: Array) -> Array:
            return (values if values.ndim == 1 else values[:, :width])[rows]

        parts = self.__getstate__()
        for name in _PER_LIST:
            if isinstance(parts[name], np.ndarray):
                parts[name] = pick(parts[name])
        if isinstance(parts["recall_period"], np.ndarray):
            parts["recall_period"] = simplest_period(parts["recall_period"])
        parts["fields"] = {name: pick(values) for name, values in self.fields.items()}
        parts["_places"] = None if self.presented is None else self.places[rows]
        taken = StudyLists.__new__(StudyLists)
        taken.__setstate__(parts)
        return taken

    def replace(self, **changes: Any) -> "StudyLists":
        """Make a copy with some parts changed.

        Parameters
        ----------
        **changes
            Any of the constructor's arguments except `n_lists`.
        """
        for name in changes.keys() - PARTS:
            raise unknown("argument", name, PARTS)
        kept = {name: getattr(self, name) for name in PARTS if name not in changes}
        lists = StudyLists(n_lists=len(self), **kept, **changes)
        lists.inherit_places([self])
        lists.set_similarity_origin(None if "similarity" in changes else self.similarity_origin)
        return lists

    @property
    def _lists(self) -> "StudyLists":
        return self


_PER_LIST = ("list_length", "presented", "source", "subject", "recall_period")


def _counted_places(sessions: Array) -> Array:
    counts = np.bincount(sessions)
    places = np.empty(len(sessions), dtype=np.int32)
    earlier = (counts.cumsum() - counts).repeat(counts)
    places[np.argsort(sessions, kind="stable")] = np.arange(len(sessions)) - earlier
    return frozen(places)


def _repeated(name: str) -> Any:
    return cached_property(lambda self: self._repeat(getattr(self._original, name)))


class RepeatedLists(StudyLists):
    """Study lists with each list repeated in consecutive rows. Arrays are copied on first use."""

    _original: StudyLists
    _as_sessions: bool

    def __init__(self, original: StudyLists, repeats: int, as_sessions: bool) -> None:
        vars(self).update(_original=original, repeats=repeats, _as_sessions=as_sessions)
        vars(self).update(similarity=original.similarity, words=original.words)
        vars(self).update(width=original.width, similarity_origin=original.similarity_origin)

    def __reduce__(self) -> tuple[Any, ...]:
        return RepeatedLists, (self._original, self.repeats, self._as_sessions)

    def __len__(self) -> int:
        return len(self._original) * self.repeats

    def _repeat(self, values: Any) -> Any:
        if not isinstance(values, np.ndarray):
            return values
        return frozen(values.repeat(self.repeats, axis=0))

    list_length = _repeated("list_length")
    presented = _repeated("presented")
    source = _repeated("source")
    subject = _repeated("subject")
    recall_period = _repeated("recall_period")
    studied = _repeated("studied")
    source_codes = _repeated("source_codes")
    mixed_sources = _repeated("mixed_sources")
    has_repeated_words = _repeated("has_repeated_words")
    first_positions = _repeated("first_positions")
    _places = _repeated("places")

    @cached_property
    def subjects(self) -> tuple[Array, Array]:
        labels, codes = self._original.subjects
        return labels, self._repeat(codes)

    @cached_property
    def fields(self) -> Mapping[str, Array]:  # type: ignore[override]
        fields = {name: self._repeat(values) for name, values in self._original.fields.items()}
        return MappingProxyType(self._marked(fields, np.arange(len(self) * self._as_sessions)))

    def _marked(self, fields: Mapping[str, Array], rows: Array) -> dict[str, Array]:
        """The fields of the given rows, plus each row's repeat number if repeats are sessions."""
        if not self._as_sessions:
            return dict(fields)
        earlier = (fields.get(REPEAT_FIELD, 1) - 1) * self.repeats
        return {**fields, REPEAT_FIELD: frozen(earlier + rows % self.repeats + 1)}

    def take(self, rows: Array) -> StudyLists:  # type: ignore[override]
        taken = self._original.take(rows // self.repeats)
        taken.__setstate__(taken.__getstate__() | {"fields": self._marked(taken.fields, rows)})
        return taken


def count_lists(*per_list: Any) -> int:
    """The number of lists, taken from the first argument that has a row per list."""
    for values in per_list:
        if np.iterable(values) and not isinstance(values, str):
            return len(values)  # type: ignore[arg-type]
    raise InputError("the number of lists is unknown; give n_lists, presented or source")


def check_lists(
    n_lists: int,
    list_length: Any,
    presented: Any,
    source: Any,
    subject: Any,
    similarity: Any,
    words: Any,
    recall_period: Any,
    fields: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """Checked, read-only copies of the arguments, by name."""
    _check_size(n_lists, list_length, presented, source)
    if presented is not None:
        presented = arrays.integers(
            "presented",
            _per_item_matrix("presented", presented, -1, n_lists),
            -1,
            np.iinfo(np.int32).max,
            np.int32,
            "give word-pool rows from 0, and pad short lists with -1",
        )
    if source is not None:
        source = _per_item_matrix("source", source, None, n_lists)
    if not isinstance(fields, Mapping | None):
        raise InputError(f"fields must be a dict of arrays by name, not a {type(fields).__name__}")
    lengths = _lengths(list_length, presented, source, n_lists)
    studied = studied_positions(lengths)
    similarity = None if similarity is None else _similarity(similarity)
    words = None if words is None else _words(words, similarity)
    if presented is not None:
        presented = _presented(presented, studied, similarity, words)
    elif similarity is not None or words is not None:
        raise InputError(
            "similarity and words need presented, the pool row of each studied item; give it too"
        )
    if source is not None:
        source = _cut_to_lists("source", arrays.one_form(source), studied)
        arrays.refuse("source", source, arrays.missing(source) & studied, "label every item")
    return {
        "list_length": lengths,
        "subject": _subject(subject, n_lists),
        "presented": presented,
        "source": source,
        "similarity": similarity,
        "words": words,
        "recall_period": _recall_periods(recall_period, n_lists),
        "fields": {name: _field(name, values, studied) for name, values in (fields or {}).items()},
    }


def _check_size(n_lists: int, list_length: Any, *per_item: Any) -> None:
    """Refuse too many items before any array of that size is made."""
    width = max((each.shape[-1] for each in per_item if getattr(each, "ndim", 0) == 2), default=1)
    if n_lists * max(width, MAX_LIST_LENGTH) <= MAX_SIMULATED_ITEMS:
        return
    if list_length is not None:
        lengths = arrays.numbers("list_length", np.asarray(list_length))
        width = max(width, min(lengths.max(initial=0).item(), MAX_LIST_LENGTH))
    if n_lists * width > MAX_SIMULATED_ITEMS:
        raise InputError(
            f"{n_lists:,} lists of {width:,} items are past the limit of {MAX_SIMULATED_ITEMS:,} "
            "items; use fewer lists"
        )


def _recall_periods(given: Any, n_lists: int) -> float | Array | None:
    if not np.iterable(given) or isinstance(given, str):
        return check_recall_period(given)
    if isinstance(given, list | tuple):
        given = [np.inf if period is None else period for period in given]
    periods = arrays.numbers("recall_period", _per_list("recall_period", given, n_lists))
    mend = "give a positive number of ms, or None for no limit"
    arrays.refuse("recall_period", periods, ~(periods > 0), mend)
    return simplest_period(periods.astype(np.float64))


def simplest_period(periods: Array) -> float | Array | None:
    """Reduce the lists' recall periods to one number, or None, if they are all equal."""
    if (periods != periods[:1]).any():
        return frozen(periods)
    return float(periods[0]) if len(periods) and np.isfinite(periods[0]) else None


def check_recall_period(period: Any) -> float | None:
    if period is None:
        return None
    if isinstance(period, np.generic):
        period = period.item()
    if type(period) in (int, float) and 0 < period <= sys.float_info.max:
        return float(period)
    raise InputError(f"recall_period must be a positive number of ms or None, not {period!r}")


def typed_recall_period(period: Any) -> float | None:
    """Check a recall period that a user typed, refusing one that looks like seconds."""
    checked = check_recall_period(period)
    if checked is not None and checked < 1000:
        raise InputError(
            f"recall_period is {checked:g} ms, which is under a second; "
            f"for {checked:g} seconds, give {1000 * checked:.0f}"
        )
    return checked


def studied_positions(lengths: Array) -> Array:
    return np.arange(lengths.max(initial=0)) < lengths[:, None]


def _per_item_matrix(name: str, values: Any, padding: Any, n_lists: int) -> Array:
    array = arrays.matrix(name, values, padding)
    arrays.require_shape(name, array, (n_lists, array.shape[1]), "one row per list")
    return array


def _per_list(name: str, values: Any, n_lists: int) -> Array:
    array = arrays.copied(name, values)
    if array.ndim == 0:
        return np.full(n_lists, array)
    if array.shape == (n_lists, 1):
        return array[:, 0].copy()
    arrays.require_shape(name, array, (n_lists,), "one value, or one per list")
    return array


def _cut_to_lists(name: str, array: Array, studied: Array) -> Array:
    surplus = array[:, studied.shape[1] :]
    if (arrays.missing(surplus) | (surplus == 0) | (surplus == -1) | (surplus == "")).all():
        array = array[:, : studied.shape[1]]
    arrays.require_shape(name, array, studied.shape, "one value per studied item")
    return frozen(np.ascontiguousarray(array))


def _lengths(list_length: Any, presented: Array | None, source: Array | None, n: int) -> Array:
    if list_length is None:
        if presented is not None:
            list_length = (presented >= 0).sum(axis=1)
        elif source is not None:
            list_length = (~arrays.missing(source)).sum(axis=1)
        else:
            raise InputError("the lists' length is unknown; give list_length, presented or source")
    lengths = _per_list("list_length", list_length, n)
    limit = f"a list has from 1 to {MAX_LIST_LENGTH} items"
    return frozen(arrays.integers("list_length", lengths, 1, MAX_LIST_LENGTH, np.int32, limit))


def _subject(subject: Any, n_lists: int) -> Array:
    labels = _per_list("subject", 0 if subject is None else subject, n_lists)
    arrays.refuse("subject", labels, arrays.missing(labels), "give every list a subject")
    return frozen(arrays.one_form(labels))


def _similarity(values: Any) -> Array:
    array = arrays.numbers("similarity", arrays.copied("similarity", values))
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise InputError(f"similarity must be a square matrix, but has shape {array.shape}")
    array = array.astype(np.float64, copy=False)
    wrong = ~(np.abs(array) <= MAX_MAGNITUDE)
    arrays.refuse("similarity", array, wrong, "give a finite number, or 0 for unrelated words")
    return frozen(array)


def _words(values: Any, similarity: Array | None) -> Array:
    words = arrays.copied("words", values).astype(str)
    size = words.size if similarity is None else max(words.size, len(similarity))
    arrays.require_shape("words", words, (size,), "one word per row of the pool")
    return frozen(words)


def _presented(
    items: Array, studied: Array, similarity: Array | None, words: Array | None
) -> Array:
    beyond = np.arange(items.shape[1]) >= studied.sum(axis=1, keepdims=True)
    arrays.refuse(
        "presented",
        items,
        (items >= 0) == beyond,
        "each list needs list_length items, followed only by -1",
    )
    items = _cut_to_lists("presented", items, studied)
    pool = similarity if similarity is not None else words
    if pool is not None:
        mend = f"the pool has {len(pool)} words, numbered from 0"
        arrays.refuse("presented", items, items >= len(pool), mend)
    return items


def _field(name: str, values: Any, studied: Array) -> Array:
    if not isinstance(name, str) or name in BUILT_IN_FIELDS:
        raise InputError(f"a field cannot be called {name!r}; give it another name")
    label = f"fields[{name!r}]"
    array = arrays.one_form(arrays.copied(label, values))
    if array.ndim == 2 and array.shape[1] != 1:
        return _cut_to_lists(label, array, studied)
    return frozen(_per_list(label, array, len(studied)))
