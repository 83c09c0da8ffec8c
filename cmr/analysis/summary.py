"""Say what a data set holds."""

from dataclasses import dataclass

import numpy as np

from cmr._kernels import _measures
from cmr.analysis.counting import next_presentations
from cmr.data import INTRUSION, Account, RecallData, arrays
from cmr.data.arrays import Array

_MOST_SHOWN = 12


@dataclass(frozen=True)
class Summary:
    """The counts that `summarize` gives. ``str`` lays them out for reading."""

    subjects: int
    lists: int
    list_lengths: dict[int, int]
    """The number of lists of each length."""
    valid_recalls: int
    intrusions: int
    repeats: int
    sources: tuple[object, ...]
    mixed_lists: int
    similarity_words: int
    """The size of the similarity matrix, or 0 without one."""
    similarity_origin: dict[str, str] | None
    timed_responses: int
    recall_period: float | tuple[float | None, ...] | None
    """In ms; or each of the periods, if the lists have several."""
    fields: tuple[str, ...]
    item_fields: tuple[str, ...]
    """Those of the fields that have a value for each item."""
    account: Account
    """How the data were read, and what was left out."""
    time_range: tuple[float, float] | None = None
    """The earliest and the latest recall time, in ms."""

    def rows(self) -> list[tuple[str, str]]:
        """(heading, text) pairs for a table. The account has rows of its own."""

        def per_list(count: int) -> str:
            return f"{count:,} ({count / self.lists:.2f} per list)" if count else "0"

        lengths = [f"{length} ({count:,} lists)" for length, count in self.list_lengths.items()]
        mixed = f" ({self.mixed_lists:,} mixed lists)" if self.sources else ""
        responses = self.valid_recalls + self.intrusions + self.repeats
        timed = f"{self.timed_responses:,} of {responses:,} responses"
        if self.time_range:
            timed += ", from {:,.0f} to {:,.0f} ms".format(*self.time_range)
        words, period = self.similarity_words, self.recall_period
        periods = period if isinstance(period, tuple) else (period,)
        fields = (f"{f} (per item)" if f in self.item_fields else f for f in self.fields)
        origin = ""
        if self.similarity_origin:
            origin = ", from {model} at revision {revision:.12}".format_map(self.similarity_origin)
        return [
            ("Subjects", f"{self.subjects:,}"),
            ("Lists", f"{self.lists:,}"),
            ("List lengths", _listed(tuple(lengths if len(lengths) > 1 else self.list_lengths))),
            ("Valid recalls", per_list(self.valid_recalls)),
            ("Intrusions", per_list(self.intrusions)),
            ("Repeats", per_list(self.repeats)),
            ("Sources", _listed(self.sources) + mixed),
            ("Similarities", f"{words:,} words{origin}" if words else "none"),
            ("Times", timed if self.timed_responses else "none"),
            (
                "Recall period",
                _listed(tuple(f"{p:,.0f} ms" if p else "not stated" for p in periods)),
            ),
            ("Fields", _listed(tuple(fields))),
        ]

    def __str__(self) -> str:
        rows = [*self.account.rows(), *self.rows()]
        return "\n".join(f"{heading:<15}{text}" for heading, text in rows)


def summarize(data: RecallData) -> Summary:
    """Count the subjects, lists and kinds of response, and note what else the data hold.

    Examples
    --------
    >>> summary = summarize(RecallData([[3, 1, 3, -1]], list_length=3))
    >>> summary.valid_recalls, summary.repeats, summary.intrusions
    (2, 1, 1)
    """
    lists = data.lists
    lengths, counts = np.unique(lists.list_length, return_counts=True)
    valid = int(np.count_nonzero(valid_recalls(data)))
    sources = []
    if lists.source is not None:
        sources = arrays.encode("source", lists.source[lists.studied])[0].tolist()
    times = np.empty(0) if data.times is None else data.times[data.recalls != 0]
    times = times[~np.isnan(times)]
    periods = lists.distinct_periods
    return Summary(
        subjects=len(lists.subjects[0]),
        lists=len(data),
        list_lengths=dict(zip(lengths.tolist(), counts.tolist(), strict=True)),
        valid_recalls=valid,
        intrusions=int((data.recalls == INTRUSION).sum()),
        repeats=int((data.recalls > 0).sum()) - valid,
        sources=tuple(sources),
        mixed_lists=int(lists.mixed_sources.sum()),
        similarity_words=0 if lists.similarity is None else len(lists.similarity),
        similarity_origin=lists.similarity_origin,
        timed_responses=times.size,
        recall_period=tuple(periods) if len(periods) > 1 else periods[0],
        fields=tuple(lists.fields),
        item_fields=tuple(name for name, values in lists.fields.items() if values.ndim == 2),
        account=data.account,
        time_range=(float(times.min()), float(times.max())) if times.size else None,
    )


def valid_recalls(data: RecallData) -> Array:
    """The recalls without intrusions and repeats.

    Returns
    -------
    (lists, longest list) int16
        Serial positions from 1, closed up and padded with 0. A word studied twice has its first
        position.

    Examples
    --------
    >>> valid_recalls(RecallData([[3, -1, 3, 1]], list_length=3)).tolist()
    [[3, 1, 0]]
    """
    valid = np.zeros((len(data), data.lists.width), dtype=np.int16)
    _measures.close_up(
        np.ascontiguousarray(data.recalls), data.list_length, next_presentations(data.lists), valid
    )
    return valid


def _listed(values: tuple[object, ...]) -> str:
    more = f" and {len(values) - _MOST_SHOWN:,} more" if len(values) > _MOST_SHOWN else ""
    return (", ".join(map(str, values[:_MOST_SHOWN])) or "none") + more
