"""What every reader returns."""

from typing import NamedTuple

from cmr.data import RecallData
from cmr.io.names import spelled

NO_NUMBERS = (
    "it has no words, and the data have no word-pool numbers to match it by; "
    f"name its rows with {spelled('words', 'FILE')}"
)


class Reading(NamedTuple):
    """The data of one input, and what `load` must know to apply its options."""

    data: RecallData
    find_source: bool = True
    """Whether a field such as ``task`` is the source unless the user names another."""
    why_unnumbered: str = ""
    """Why `presented` cannot index the experiment's own word pool, if it cannot."""
