"""Turn other layouts of a table into psifr's, with a row for each study or recall event."""

import ast
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.names import (
    NONE,
    bare,
    find_name,
    only_one,
    plain_name,
    pointing,
    spelled,
    subject_among,
)
from cmr.io.tables.cells import BLANKS, NO_WORDS, is_word
from cmr.io.tables.table import Table

_STUDIED = ("words", "study_words", "study_list", "word_list", "presented", "stimuli")
_RESPONSES = {"responses", "response", "recalled", "recalls", "recall", "answer", "typed"}
_RESPONSES |= {"textboxtext"}
_SCORES = ("input", "output", "study", "recall", "repeat", "intrusion", "prior_list", "prior_input")
_SEPARATOR = re.compile(r"[,;|，；、\t\r\n]|\\n|<br ?/?>")
_QUOTED_OR_NULL = re.compile(r"""("(?:\\.|[^"])*"|'(?:\\.|[^'])*')|\b(?:null|NULL|NaN|nan|NA)\b""")
_CODE = re.compile(r"(0|-\d+)(\.0)?")


def from_scored(table: Table, list_length: int | None) -> Table:
    """Convert a table with a row per item or response, with the columns `input` and `output`."""
    keys = [name for name in ("subject", "session", "list") if table.has(name)]
    places = pd.DataFrame({name: table.labels(name).codes for name in keys})
    serial, output = (table.numbers(n, "give a position, or leave it blank") for n in _SCORES[:2])
    table.refuse("output", output < 1, "count from 1, and leave it blank if nothing was recalled")
    if table.has("item"):
        lost = np.isnan(serial) & np.isnan(output) & (table.labels("item", words=True).codes >= 0)
        table.refuse("item", lost, "its row has neither input nor output; give one, or remove it")
        places["item"], parts = [bare(str(item)) for item in table.frame["item"]], []
        for phase, place in {"study": serial, "recall": output}.items():
            # An item has a row for each recall, and an intrusion one for each list that studied it.
            is_new = ~places.assign(position=place).duplicated().to_numpy() & ~np.isnan(place)
            parts.append(table.frame.assign(trial_type=phase, position=place)[is_new])
    else:
        table.require(["item"] * (not list_length), f", or give {spelled('list_length', 'N')}")
        lists = places.groupby(keys).ngroup().to_numpy()
        parts = _without_words(table, lists, serial, output, list_length or 0)
    return table.holding(pd.concat(parts).drop(columns=list(_SCORES), errors="ignore"))


def _without_words(
    table: Table, lists: Array, serial: Array, output: Array, length: int
) -> list[pd.DataFrame]:
    """Make study and recall rows from a table of responses, using serial positions as the items."""
    mend = f"give a serial position from 1 to {length}, or -1 for an intrusion"
    table.refuse("input", (serial == 0) | (serial > length) | (serial % 1 > 0), mend)
    table.refuse("output", np.isnan(output) & ~np.isnan(serial), "every response needs one")
    if name := find_name("list_length", table.frame.columns):
        table.refuse(name, table.numbers(name, mend) != length, "load each length on its own")
    last = pd.Series(output * (serial > 0)).groupby(lists).transform("max").to_numpy()
    trails, sizes = output > last, np.bincount(lists)
    could_pad = (serial != -1) | (np.bincount(lists, trails)[lists] > 1)
    is_alone = (sizes[lists] == 1) & (serial != -1)
    mend = "it could be padding or an intrusion; write -1 for an intrusion, or leave output blank"
    table.refuse("input", trails & could_pad & (is_alone | (np.ptp(sizes) == 0)), mend)
    # A column describes the list only if it never changes within one.
    varies = table.frame.groupby(lists).nunique().max() > 1
    first = np.unique(lists, return_index=True)[1]
    every = np.tile(np.arange(1, length + 1), len(first))
    study = table.frame.loc[:, ~varies].iloc[first.repeat(length)]
    item = np.where(serial > 0, serial, -1).astype(int)
    return [
        study.assign(trial_type="study", position=every, item=every),
        table.frame.assign(trial_type="recall", position=output, item=item)[~np.isnan(output)],
    ]


def with_cells(table: Table, pointed: Collection[str]) -> Table:
    """If the table has a row per list, rename its columns of words to `studied` and `responses`."""
    table = table.with_one_of("studied", *_STUDIED)
    if table.has("studied") and "subject" not in pointed:
        # Each group may number its subjects from 1.
        table = table.with_named_subject(find_name("group", table.frame.columns))
    if table.has("studied") and "responses" not in pointed:
        cells = [tuple(split_cell(cell)) for cell in table.frame["studied"]]
        sets = {words: {*map(bare, words)} for words in set(cells)}
        shown = [sets[words] for words in cells]
        others = table.frame.drop(columns="studied")
        named = [name for name in others if plain_name(name) in _RESPONSES]
        answered = others[named].map(lambda cell: bool(split_cell(cell))).any(axis=1).to_numpy(bool)
        rivals = [
            table.called(name)
            for name, column in others.items()
            if name in named or _may_hold_responses(column, shown, answered)
        ]
        only_one("responses", rivals, ", after putting all responses in it in their order")
        table = table.with_one_of("responses", *_RESPONSES)
    return table


def names_intrusions(column: pd.Series) -> bool:
    """Whether a column is called intrusions and holds words."""
    is_named = plain_name(column.name) in ("intrusion", "intrusions")
    return is_named and any(map(is_word, column.astype(str).unique()))


def _may_hold_responses(column: pd.Series, shown: list[set[str]], answered: Array) -> bool:
    """Whether a column could hold responses: studied words, or words that look like intrusions."""
    said = ({*map(bare, re.findall(r"[^\W\d_]{2,}", str(cell)))} for cell in column)
    cells = ["" if cell is None else str(cell).strip() for cell in column[answered]]
    if any(map(is_word, cells)) and (NO_WORDS.intersection(cells) or names_intrusions(column)):
        return True
    return 20 * sum(map(bool, map(set.intersection, said, shown))) > sum(map(bool, shown))


def from_lists(table: Table, pointed: Collection[str]) -> Table:
    """Convert a table with a row per list, whose cells `studied` and `responses` hold the words."""
    table.require(("studied", "responses"))
    shown = [split_cell(cell) for cell in table.frame["studied"]]
    pool = {bare(word): word for words in shown for word in words}
    typed: list[list[str]] = []
    latest: list[str] = []
    for words, cell in zip(shown, table.frame["responses"], strict=True):
        latest = words or latest
        typed.append(_words(split_cell(cell, at_spaces=False), latest, pool))
    rows = [row for row, words in enumerate(shown) if words]
    if max(map(len, shown), default=0) < 2:
        mend = "give each list's words in one cell, or a row per event with a column trial_type"
        table.refuse("studied", np.ones(len(table), dtype=bool), mend)
    is_header = np.array([words == [table.called("studied")] for words in shown])
    table.refuse("studied", is_header, "the header is there again; remove this row")
    per_item, labels = {}, {}
    for name, column in table.frame.drop(columns=["studied", "responses"]).items():
        # A column with a value for each studied word describes the items.
        cells = dict(zip(rows, column.iloc[rows].tolist(), strict=True))
        if name != "subject" and all(len(split_cell(cells[r])) == len(shown[r]) for r in rows):
            per_item[str(name)] = {row: split_cell(cell) for row, cell in cells.items()}
        elif plain_name(name) not in pointed:
            with suppress(InputError):
                labels[table.called(name)] = table.labels(str(name)).at(np.array(rows))
    if "subject" not in table.account.parts:
        table = table.with_one_of("subject", subject_among(labels, None))
    # Online experiments often write a file for each participant.
    table = table.with_label("subject", table.file_name or 0)
    _remove_padding(table, shown, typed)
    lists = _gather(table, shown, typed)
    events = [
        (row, number, phase, position, word)
        for number, (row, responses) in enumerate(lists.items())
        for phase, words in (("study", shown[row]), ("recall", responses))
        for position, word in enumerate(words, 1)
    ]
    new = pd.DataFrame(events, columns=["row", "number", "trial_type", "position", "item"])
    frame = table.frame.drop(columns=["studied", "responses"]).iloc[new["row"]].copy()
    for name, split in per_item.items():
        values = np.full(len(new), "", dtype=object)
        values[new["trial_type"] == "study"] = [v for r in lists for v in split[r][: len(shown[r])]]
        frame[name] = values
    if not table.has("list"):
        subjects = table.labels("subject").codes[new["row"]]
        frame["list"] = new.groupby(subjects)["number"].rank("dense").to_numpy()
    described = {name: new[name].to_numpy() for name in ("trial_type", "position", "item")}
    frame = frame.rename(columns={"trial_type": "other_trial_type"}).assign(**described)
    return table.holding(frame)


def _remove_padding(table: Table, shown: list[list[str]], typed: list[list[str]]) -> None:
    """Remove padding: codes such as 0 or NA that occur only at the ends of cells."""
    codes = {w for w in set().union(*shown, *typed) if w in BLANKS or _CODE.fullmatch(w)}
    if not codes:
        return
    for cell in shown + typed:
        codes -= {w for w, following in pairwise(cell) if following != w}
    if "-1" in codes and not any("-1" in cell for cell in shown):
        mend = "-1 could be padding or an intrusion; pad with 0, or write INTRUSION"
        table.refuse("responses", np.array(["-1" in cell for cell in typed]), mend)
    for cell in shown + typed:
        cell[:] = [word for word in cell if word not in codes]
    if codes:
        table.account.parts["padding"] = " and ".join(sorted(codes))


def _gather(table: Table, shown: list[list[str]], typed: list[list[str]]) -> dict[int, list[str]]:
    """Collect each list's responses, which may span several rows, under the list's first row."""
    keys = [table.labels(name).codes for name in ("subject", "session", "list") if table.has(name)]
    counts = [len(cell) for cell in typed if cell]
    has_row_each = table.has("list") and 4 * counts.count(1) >= 3 * len(counts)
    order = next(filter(table.has, ("output", "position")), None)
    outputs = table.numbers(order, "give the output position") if order and has_row_each else None
    lists: dict[int, list[str]] = {}
    for row, (studied, responses) in enumerate(zip(shown, typed, strict=True)):
        first = next(reversed(lists), row)
        goes_on = first != row and studied in ([], shown[first])
        goes_on = goes_on and all(key[row] in (key[first], -1) for key in keys)
        if goes_on and studied and not table.has("list"):
            goes_on, is_settled = False, table.account.parts.get("list") == NONE
            if min(len(lists[first]), len(responses)) < 2 and not is_settled:
                raise InputError(
                    f"{table.where(row)} has the same words as the row before, so it could "
                    "continue that list or be a new one; name the column that numbers the lists "
                    f"with {pointing('list')}, or use none as NAME if each row is a list. The "
                    f"columns are {', '.join(table.header[:60])}"
                )
        if goes_on and outputs is not None and outputs[row] < outputs[row - 1]:
            raise InputError(f"{table.where(row)}: {order} falls; sort each list's rows by it")
        if goes_on and (not (lists[first] and responses) or (has_row_each and keys[-1][row] >= 0)):
            lists[first] += responses
            table.account.leave_out(not (studied or responses), "row", "without words")
        elif studied:
            lists[row] = responses
        else:
            mend = "no studied words go with these responses"
            table.refuse("studied", np.array([bool(responses)]), mend, np.array([row]))
            table.account.leave_out(1, "row", "without words")
    return lists


def split_cell(cell: Any, at_spaces: bool = True) -> list[str]:
    """Split a cell into words. It may be a JSON, Python or R list, or text with separators."""
    return list(_split_text(cell, at_spaces)) if isinstance(cell, str) else _split(cell, at_spaces)


@lru_cache(2**12)  # A table with a row per response repeats each list's cells.
def _split_text(cell: str, at_spaces: bool) -> tuple[str, ...]:
    return tuple(_split(cell, at_spaces))


def _split(cell: Any, at_spaces: bool) -> list[str]:
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{", "c(")):
        # R writes c("a", "b"), and NumPy ['a' 'b'].
        text = re.sub(r"(?<=\w')\s+(?=')", ",", cell.strip().removeprefix("c"))
        with suppress(ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
            cell = ast.literal_eval(_QUOTED_OR_NULL.sub(lambda found: found[1] or "None", text))
    if isinstance(cell, dict):  # jsPsych keeps each text box under its name.
        cell = [word for box in cell.values() for word in split_cell(box, at_spaces)]
    if isinstance(cell, list | tuple | np.ndarray):
        parts = [str(part) for part in cell if part is not None and part == part]
    elif pd.isna(cell) or str(cell).strip() in BLANKS:
        parts = []
    else:
        parts = _SEPARATOR.split(str(cell).strip("[] \r\n"))
        parts = parts[0].split() if len(parts) == 1 and at_spaces else parts
    return [word for part in parts if any(map(str.isalnum, word := part.strip(" '\"")))]


def _words(typed: list[str], studied: list[str], pool: Mapping[str, str]) -> list[str]:
    """Split typed text into words, keeping together studied phrases such as "ice cream"."""

    def is_one(tokens: list[str]) -> bool:
        if (word := pool.get(key := bare("".join(tokens)))) is None:
            return False
        is_spelt_apart = [*map(bare, re.split(r"[\s/-]+", word))] == [*map(bare, tokens)]
        if key in own:
            return is_spelt_apart or not any(bare(token) in pool for token in tokens)
        return is_spelt_apart and not own.intersection(map(bare, tokens))

    if all(map(str.isalpha, typed)):
        return typed
    words, own = [], {*map(bare, studied)}
    for response in typed:
        unnumbered = re.sub(r"(?<!\S)\d{1,2}[.)]\s*(?=[^\W\d])", "", response)  # 1. cat 2) dog
        parts = [response] if response in BLANKS else re.split(r"[\s/]+|\.(?!\d)", unnumbered)
        tokens = [part for part in parts if any(map(str.isalnum, part))]
        while tokens:
            span = next((n for n in range(min(len(tokens), 5), 1, -1) if is_one(tokens[:n])), 1)
            words.append(" ".join(tokens[:span]))
            del tokens[:span]
    return words
