"""Notes: sentences for the user, each with a kind that code can act on."""

from collections.abc import Iterable
from typing import Literal, Self

Kind = Literal["held", "departure", "left_out", "between_subjects", "misfit", "caution"]


class Note(str):
    """A sentence about a fit.

    Attributes
    ----------
    kind : str
        "held" for parameters that the data cannot inform, "departure" for a difference from the
        published model, "left_out" for a measure, "between_subjects" for parameters that differ
        only between subjects, "misfit" for what the model misses, and otherwise "caution".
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
