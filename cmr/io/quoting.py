"""Keep text as text in a table, with the leading apostrophe that spreadsheets use for it."""

import re

BLANKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>")
"""The ways of writing a missing number."""

_NOT_PLAIN = re.compile(
    r"""[-=+@'"\#\s\d] | [.,($€£][\d.] | .*\s\Z | \Z
    | (?: na | n/a | <na> | nan | null | none | true | false | inf | infinity
        | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-\ /]?\d+ )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def needs_quote(text: str) -> bool:
    """Whether a spreadsheet or pandas would take it for a formula, number, date or blank."""
    return _NOT_PLAIN.match(text) is not None


def quoted(text: str) -> str:
    return "'" + text if needs_quote(text) else text


def cell_text(cell: str) -> str:
    """What `quoted` was given, or else the cell without the spaces around it."""
    return cell[1:] if cell[:1] == "'" and needs_quote(cell[1:]) else cell.strip()
