"""Notes: sentences for the user, each with a kind that code can act on."""

import math
from collections.abc import Iterable
from typing import Any, Literal, Self

Kind = Literal[
    "held",
    "departure",
    "left_out",
    "between_subjects",
    "few_subjects",
    "misfit",
    "miss",
    "pooled",
    "caution",
]

MISSING = "–"


class Note(str):
    """A sentence about a fit.

    Attributes
    ----------
    kind : str
        "held" for parameters that the data cannot inform, "departure" for a difference from the
        published model, "left_out" for a measure, "between_subjects" for parameters that differ
        only between subjects, "few_subjects" for values of groups too small to compare, "misfit"
        for a model that does not describe the data, "miss" for one measure that it misses, "pooled"
        for an effect that it lacks a parameter for, and otherwise "caution".
    names : tuple of str
        The parameters or measures that the note is about.
    """

    kind: Kind
    names: tuple[str, ...]

    def __new__(cls, text: str, kind: Kind = "caution", names: Iterable[str] = ()) -> Self:
        note = super().__new__(cls, text)
        note.kind, note.names = kind, tuple(names)
        return note


def of_kind(notes: Iterable[str], *kinds: Kind) -> list[Note]:
    """The notes of these kinds. A user's own objective may give notes as plain text."""
    return [note for note in notes if isinstance(note, Note) and note.kind in kinds]


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def number(value: Any, digits: int = 3) -> str:
    """So many significant digits, in plain notation unless the value is extreme."""
    if isinstance(value, bool | str):
        return str(value)
    if value is None or math.isnan(value):
        return MISSING
    if value == 0 or not 1e-6 <= abs(value) < 1e12:
        text = f"{value:.{digits}g}"
    else:
        exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
        text = f"{value:,.{max(0, digits - 1 - exponent)}f}"
    return text.replace("-", "−")
