"""The page `docs/validation.md`, whose rows can be measured again one at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import cleandoc
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).parents[2] / "docs/validation.md"

_INTRODUCTION = """# Validation

`python -m benchmarks.validation` writes this page. It needs `CMR_DATA_DIR` to name a folder with
the data, and skips missing data sets. A pattern, such as `"LuceCMR.*K02"`, measures only the
rows whose section and name match. Every fit uses the defaults, unless its section says otherwise.
"""


@dataclass(frozen=True)
class Section:
    """A table and its method. Each of `rows` gives lines of it, which are labelled by its name."""

    title: str
    method: str
    label: str
    """The heading of the column of those names."""
    rows: Mapping[str, Callable[[], pd.DataFrame]]


def write(sections: list[Section], changed: Section, name: str, table: pd.DataFrame) -> None:
    """Put the lines of one name in the page, and keep the others."""
    tables = _read()
    header = [_line(changed.label, *table.columns), "|---" * (1 + table.shape[1]) + "|"]
    kept = [line for line in tables.get(changed.title, [])[2:] if _name(line) != name]
    lines = kept + [_line(name, *row) for row in table.itertuples(index=False)]
    tables[changed.title] = header + [
        line for each in changed.rows for line in lines if _name(line) == each
    ]
    parts = [
        "\n".join([f"## {each.title}", "", cleandoc(each.method), "", *tables[each.title], ""])
        for each in sections
        if each.title in tables
    ]
    PAGE.write_text("\n".join([_INTRODUCTION, *parts]), encoding="utf-8")


def _read() -> dict[str, list[str]]:
    text = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
    parts = (part.splitlines() for part in text.split("\n## ")[1:])
    return {title: [line for line in lines if line.startswith("|")] for title, *lines in parts}


def _line(*cells: object) -> str:
    return f"| {' | '.join(f'{c:.3g}' if isinstance(c, float) else str(c) for c in cells)} |"


def _name(line: str) -> str:
    return line.split("|")[1].strip()
