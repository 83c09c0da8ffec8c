"""Turn other layouts of a table into psifr's, with a row for each study or recall event."""

import ast
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cmr.io.names import bare
from cmr.io.tables.cells import BLANKS
from cmr.io.tables.table import Table

STUDIED_NAMES = ("words", "study_words", "study_list", "word_list", "presented", "stimuli")
RESPONSE_NAMES = ("response", "recalled", "recalls", "recall", "textbox.text", "typed", "answer")
_SCORES = ("input", "output", "study", "recall", "repeat", "intrusion", "prior_list", "prior_input")
_SEPARATOR = re.compile(r"[,;|\t\r\n]|\\n|<br ?/?>")


def from_scored(table: Table) -> Table:
    """psifr's scored table: a row per item, with its `input` and `output` positions."""
    keys = [name for name in ("subject", "session", "list") if table.has(name)]
    places = pd.DataFrame({name: table.labels(name).codes for name in keys})
    places["item"] = [bare(str(item)) for item in table.frame["item"]]
    parts = []
    for phase, name in {"study": "input", "recall": "output"}.items():
        position = table.numbers(name, "give a position, or leave it blank")
        # An item has a row for each recall, and an intrusion one for each list that studied it.
        is_new = ~places.assign(position=position).duplicated().to_numpy() & ~np.isnan(position)
        parts.append(table.frame.assign(trial_type=phase, position=position)[is_new])
    return table.holding(pd.concat(parts).drop(columns=list(_SCORES), errors="ignore"))


def from_lists(table: Table) -> Table:
    """A row per list, with the words `studied` in one cell and the `responses` in another."""
    keys = [table.labels(name).codes for name in ("subject", "session", "list") if table.has(name)]
    lists: list[tuple[int, list[str], list[str]]] = []
    pairs = zip(table.frame["studied"], table.frame["responses"], strict=True)
    for row, (shown, typed) in enumerate(pairs):
        studied, responses = split_cell(shown), split_cell(typed, at_spaces=False)
        # Experiment software may give study and recall a row each, or repeat the list on both.
        first, earlier, answered = lists[-1] if lists else (row, [], [])
        goes_on = earlier and all(key[row] in (key[first], -1) for key in keys)
        if goes_on and studied in ([], earlier) and not (answered and responses):
            answered += responses
        elif studied:
            lists.append((row, studied, responses))
        else:
            mend = "no studied words go with these responses"
            table.refuse("studied", np.array([bool(responses)]), mend, np.array([row]))
    table.refuse("studied", np.full(len(table), not lists), "give each list's words in one cell")
    if lists and max(len(studied) for _, studied, _ in lists) == 1:
        mend = "give each list's words in one cell, or a row per event with a column trial_type"
        table.refuse("studied", np.array([True]), mend, np.array([lists[0][0]]))

    pool = {bare(word) for _, studied, _ in lists for word in studied}
    events = [
        (row, number, phase, position, word)
        for number, (row, studied, responses) in enumerate(lists)
        for phase, words in (("study", studied), ("recall", _words(responses, pool)))
        for position, word in enumerate(words, 1)
    ]
    new = pd.DataFrame(events, columns=["row", "number", "trial_type", "position", "item"])
    others = table.frame.drop(columns=["studied", "responses"])
    frame = others.iloc[new["row"]].copy()
    for name, column in others.items():
        # A column with a value for each studied word describes the items.
        cells = [split_cell(cell) for cell in column.iloc[[row for row, *_ in lists]]]
        if all(len(cell) == len(each[1]) for cell, each in zip(cells, lists, strict=True)):
            values = np.full(len(new), "", dtype=object)
            values[new["trial_type"] == "study"] = [value for cell in cells for value in cell]
            frame[name] = values
    if not table.has("list"):
        frame["list"] = new.groupby(keys[0][new["row"]])["number"].rank("dense").to_numpy()
    described = {name: new[name].to_numpy() for name in ("trial_type", "position", "item")}
    return table.holding(frame.assign(**described))


def split_cell(cell: Any, at_spaces: bool = True) -> list[str]:
    """The words of a list, of a list written in JSON, Python or R, or of text with separators."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{", "c(")):
        # R writes c("a", "b"), and NumPy ['a' 'b'].
        text = re.sub(r"(?<=\w')\s+(?=')", ",", cell.strip().removeprefix("c"))
        with suppress(ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
            cell = ast.literal_eval(text)
    if isinstance(cell, dict):  # jsPsych keeps each text box under its name.
        cell = [word for box in cell.values() for word in split_cell(box, at_spaces)]
    if isinstance(cell, list | tuple | np.ndarray):
        parts = [str(part) for part in cell]
    elif pd.isna(cell) or str(cell).strip() in BLANKS:
        parts = []
    else:
        parts = _SEPARATOR.split(str(cell).strip("[] \r\n"))
        parts = parts[0].split() if len(parts) == 1 and at_spaces else parts
    return [word for part in parts if any(map(str.isalnum, word := part.strip(" '\"")))]


def _words(responses: list[str], pool: Collection[str]) -> list[str]:
    """Typed text as single words, but for those that are studied together, such as ice cream."""
    words = []
    for response in responses:
        unnumbered = re.sub(r"(?<!\S)\d{1,2}[.)]\s*(?=[^\W\d])", "", response)  # 1. cat 2) dog
        tokens = [t for t in re.split(r"[\s/]+|\.(?!\d)", unnumbered) if any(map(str.isalnum, t))]
        while tokens:
            spans = range(min(len(tokens), 5), 1, -1)
            span = next((n for n in spans if bare("".join(tokens[:n])) in pool), 1)
            words.append(" ".join(tokens[:span]))
            del tokens[:span]
    return words
