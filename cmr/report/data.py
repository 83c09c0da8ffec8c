"""The report of a data set: what it holds, and every measure that it informs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from cmr.analysis import MEASURES, Curve, Measure, measure, summarize
from cmr.data import RecallData
from cmr.errors import InputError
from cmr.fitting.targets import default_measures
from cmr.report.page import Bullets, Gallery, Page, Section, Table, Text, Tiles
from cmr.report.pictures import curves_picture
from cmr.report.wording import listed, number

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Survey:
    """A data set's curves, with a note on the measures that were left out."""

    data: RecallData
    curves: list[Curve]
    notes: list[str]

    def table(self, by_subject: bool = False) -> "pd.DataFrame":
        """Every curve's `Curve.to_frame`, one below the other."""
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
    """Measure the data: by default with all that they inform, and else with just `measures`."""
    if measures is None:
        main = default_measures(data)
        names = {each.name for each in main}
        if "condition" not in data.fields:
            # Few experiments have one, so its absence needs no note.
            names |= {"category_spc", "recall_by_field"}
        measures, strict = [*main, *(name for name in MEASURES if name not in names)], False
    else:
        measures, strict = [measures] if isinstance(measures, str | Measure) else measures, True
    curves = []
    left_out: dict[str, list[str]] = {}
    for each in dict.fromkeys(map(measure, measures)):
        reason = each.why_not(data)
        if reason is None:
            curves.append(each(data))
        elif strict:
            raise InputError(f"{each.label} cannot be measured: {reason}")
        else:
            left_out.setdefault(reason, []).append(each.label)
    if not curves:
        raise InputError("there is nothing to measure; give lists, and at least one measure")
    notes = [f"Left out {listed(labels)}: {reason}." for reason, labels in left_out.items()]
    return Survey(data, curves, notes)


def data_report(data: RecallData, measures: Iterable[str | Measure] | None = None) -> Page:
    """The report that `cmr analyze` writes. Keep it with ``.save("report.html")``.

    Parameters
    ----------
    data : RecallData
    measures : sequence of names, labels or Measure, optional
        By default, every measure that the data inform.
    """
    return data_page(survey(data, measures), {})


def data_page(found: Survey, context: Mapping[str, Any], near_misses: Any = None) -> Page:
    """The report of a survey, with where the data came from and `cmr.io.near_misses`'s table."""
    summary = summarize(found.data)
    tiles = [
        (f"{summary.subjects:,}", "subject" if summary.subjects == 1 else "subjects"),
        (f"{summary.lists:,}", "list" if summary.lists == 1 else "lists"),
        (f"{summary.valid_recalls / summary.lists:.2f}", "valid recalls per list"),
        (f"{summary.intrusions / summary.lists:.2f}", "intrusions per list"),
    ]
    pictures = [curves_picture({"": curve}) for curve in found.curves if curve.x is not None]
    rows = [
        [
            curve.measure.title,
            curve.measure.ylabel,
            number(curve.mean),
            " to ".join(map(number, curve.ci())) if curve.n > 1 else number(None),
            number(curve.measure.chance, 1),
        ]
        for curve in found.curves
        if curve.x is None
    ]
    header = ["Measure", "Quantity", "Mean", "95% interval", "Chance"]
    caption = Text(
        "Bands are 95% confidence intervals between subjects, or between lists for a pooled "
        "measure or a single subject.",
        "aside",
    )
    averaging = Text("Unless pooled, these are means over subjects, not over lists.", "aside")
    sections = [
        Section("What was read", [Tiles(tiles), Table([*origin_rows(context), *summary.rows()])]),
        Section("Curves", [Gallery(pictures), caption] if pictures else []),
        Section("Single figures", [Table(rows, header, (2, 3, 4)), averaging] if rows else []),
        Section("Near misses", _near_misses(near_misses)),
        Section("Notes", [Bullets(found.notes)] if found.notes else []),
    ]
    return Page(page_title("Free recall", context), "The data and their measures.", sections)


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
    """The subject, and the data's name without its folders."""
    name = str(context.get("data", ""))
    return f"{subject}: {PurePath(name).name or name}" if name else subject


def origin_rows(context: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Where the data came from, as the command line records it."""
    options = context.get("load", {})
    rows = {
        "Data": context.get("data"),
        "Read with": ", ".join(f"{name} = {value}" for name, value in options.items()),
        "Selection": " and ".join(context.get("where", ())),
        "Split seed": context.get("split_seed"),
    }
    return [(heading, str(text)) for heading, text in rows.items() if text not in (None, "")]
