"""The report of a data set: what it holds, and every measure that it informs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from cmr.analysis import DEFAULT_MEASURES, MEASURES, Curve, Measure, measure, summarize
from cmr.data import Account, RecallData
from cmr.errors import InputError
from cmr.fitting.checks import measures_by_cell
from cmr.fitting.targets import IN_EACH_CELL, by_length
from cmr.report.assessment import is_split
from cmr.report.page import Bullets, Gallery, Page, Section, Table, Text
from cmr.report.pictures import INTERVALS, curves_picture
from cmr.report.wording import listed, number

if TYPE_CHECKING:
    import pandas as pd

_RARE = ("category_spc", "spacing_curve", "rejected_recalls", "rejected_intrusions")
"""Measures that few experiments can inform. A report does not mention their absence."""
_ON_REQUEST = ("binned_lag_crp", "compound_lag_crp", "recall_by_field", "recall_gain")
_MOST_IN_A_PANEL = 5
_MOST_IN_A_TITLE = 3
_SHUFFLED_LISTS = 100_000


@dataclass(frozen=True)
class Survey:
    """A data set's curves, with a note on the measures that were left out."""

    data: RecallData
    curves: list[Curve]
    notes: list[str]

    def table(self, by_subject: bool = False) -> "pd.DataFrame":
        """Concatenate every curve's `Curve.to_frame`."""
        import pandas as pd

        frames = [curve.to_frame(by_subject) for curve in self.curves]
        first = ["measure", "series", "x"]
        # As objects, whole numbers stay whole beside the blanks of measures that have none.
        table = pd.concat(
            [
                each.astype(dict.fromkeys(each.columns.intersection(first), object))
                for each in frames
            ],
            ignore_index=True,
        )
        return table.reindex(columns=[*first, *table.columns.difference(first, sort=False)])


def survey(data: RecallData, measures: Iterable[str | Measure] | None = None) -> Survey:
    """Compute `measures`, or by default every measure that the data inform."""
    strict = measures is not None
    if measures is None:
        measures = _usual_measures(data)
    elif isinstance(measures, str | Measure):
        measures = [measures]
    curves = []
    left_out: dict[str, list[str]] = {}
    for each in dict.fromkeys(map(measure, measures)):
        reason = each.why_not(data)
        if reason is None:
            curves.append(each(data))
        elif strict:
            raise InputError(f"{each.label} cannot be measured: {reason}")
        elif each.name not in _RARE:
            cause = reason.removesuffix(f", which {each.label} needs")
            left_out.setdefault(cause, []).append(each.name)
    if not curves:
        raise InputError("there is nothing to measure; give lists, and at least one measure")
    shown, notes = {curve.measure.name for curve in curves}, []
    for reason, names in left_out.items():
        if missing := [name for name in dict.fromkeys(names) if name not in shown]:
            notes.append(f"Left out {listed(missing)}: {reason}.")
    return Survey(data, curves, notes)


def _usual_measures(data: RecallData) -> list[Measure]:
    """The measures that a report of a data set shows by default.

    Each measure is followed by any versions of it for single conditions or for shuffled recalls.
    Measures that depend on list length are split by length.
    """
    shuffles = min(100, -(-_SHUFFLED_LISTS // max(len(data), 1)))
    further = [
        *measures_by_cell(data.lists),
        *(measure(name, shuffles=shuffles) for name in ("temporal_factor", "semantic_factor")),
    ]
    main = [each.name for each in DEFAULT_MEASURES]
    main += ["source_baseline", "semantic_factor"]
    names = [name for name in dict.fromkeys([*main, *MEASURES]) if name not in _ON_REQUEST]
    return [
        each
        for name in names
        for whole in [measure(name), *(each for each in further if each.name == name)]
        for each in (by_length(whole, data.lists) if _depends_on_length(whole) else [whole])
    ]


def _depends_on_length(described: Measure) -> bool:
    return described.name in IN_EACH_CELL or described.xlabel in (
        "Serial position",
        "Recalls so far",
        "Train",
    )


def data_report(data: RecallData, measures: Iterable[str | Measure] | None = None) -> Page:
    """The report that `cmr analyze` writes. Keep it with ``.save("report.html")``.

    Parameters
    ----------
    measures : sequence of names, labels or Measure, optional
        By default, every measure that the data inform. The main ones are split by design cell.
    """
    return data_page(survey(data, measures), {})


def data_page(found: Survey, context: Mapping[str, Any], near_misses: Any = None) -> Page:
    """Build a survey's report, including the data's origin and the `cmr.io.near_misses` table."""
    summary = summarize(found.data)
    pictures = [curves_picture(each) for each in _panels(found.curves)]
    rows = [
        [
            curve.measure.title,
            curve.measure.ylabel,
            number(curve.mean),
            " to ".join(map(number, curve.ci())) if curve.n > 1 else number(None),
            number(curve.measure.chance, 1),
        ]
        for curve in chain.from_iterable(_alike(found.curves))
        if curve.x is None
    ]
    header = ["Measure", "Quantity", "Mean", "95% interval", "Chance"]
    averaging = Text(
        "Unless pooled, these are means over subjects, not over lists. Shuffled and relabelled "
        "scores are baselines for the scores above them. A shuffled score puts each list's recalls "
        "in random orders. A relabelled score gives single-source lists the sources of mixed "
        "lists.",
        "aside",
    )
    read = [*origin_rows(context, summary.account), *summary.rows()]
    sections = [
        Section("What was read", [Table(read)]),
        Section("Curves", [Gallery(pictures), Text(INTERVALS, "aside")] if pictures else []),
        Section("Single values", [Table(rows, header, (2, 3, 4)), averaging] if rows else []),
        Section("Near misses", _near_misses(near_misses)),
        Section("Notes", [Bullets(found.notes)] if found.notes else []),
    ]
    return Page(page_title("Free recall", context), "The data and their measures.", sections)


def _alike(curves: list[Curve]) -> list[list[Curve]]:
    """Groups of curves that differ only in the lists that they select."""
    groups: dict[Measure, list[Curve]] = {}
    for each in curves:
        groups.setdefault(replace(each.measure, where=()), []).append(each)
    return list(groups.values())


def _panels(curves: list[Curve]) -> Iterator[list[Curve]]:
    """Group the curves into panels. A pooled curve is dropped if its conditions have curves."""
    for group in _alike([each for each in curves if each.x is not None]):
        measures = [each.measure for each in group]
        finest = [each for each in group if not is_split(each.measure, measures)]
        together = 1 if group[0].series else _MOST_IN_A_PANEL
        yield from (finest[start : start + together] for start in range(0, len(finest), together))


def _near_misses(misses: Any) -> list[Any]:
    if misses is None or not len(misses):
        return []
    header = ["Subject", "List", "Response", "List word", "Scored as"]
    rows = [
        [*map(str, (each.subject, each.list, each.response, each.word)), scored]
        for each in misses.itertuples()
        for scored in ["the word" if each.matched else f"an intrusion: {each.why_not}"]
    ]
    return [Text("Responses that are spelt nearly like a word of their list."), Table(rows, header)]


def page_title(subject: str, context: Mapping[str, Any]) -> str:
    """A page's title: its topic (`subject`), then the data's name without folders."""
    names = [PurePath(each).name or each for each in str(context.get("data", "")).split(", ")]
    if len(names) > _MOST_IN_A_TITLE:
        names = [f"{names[0]} and {len(names) - 1} more files"]
    return f"{subject}: {', '.join(names)}" if any(names) else subject


def origin_rows(
    context: Mapping[str, Any], account: Account | None = None
) -> list[tuple[str, str]]:
    """Where the data came from, as the command line records it, and how they were read."""
    options = context.get("load", {})
    rows = {
        "Data": context.get("data"),
        "Read with": ", ".join(f"{name} = {value}" for name, value in options.items()),
        "Selection": " and ".join(context.get("where", ())),
        "Split seed": context.get("split_seed"),
    }
    read = context.get("account") or (account.rows() if account else ())
    return [
        (heading, str(text)) for heading, text in (*rows.items(), *read) if text not in (None, "")
    ]
