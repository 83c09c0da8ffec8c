"""Turn other layouts of a table into psifr's, with a row for each study or recall event."""

import ast
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cmr.errors import InputError
from cmr.io.names import NONE, bare, only_one, plain_name, pointing, spelled, subject_among
from cmr.io.tables.cells import BLANKS
from cmr.io.tables.table import Table

_STUDIED = ("words", "study_words", "study_list", "word_list", "presented", "stimuli")
_RESPONSES = ("responses", "response", "recalled", "recalls", "recall", "textboxtext", "typed")
_RESPONSES += ("answer",)
_SCORES = ("input", "output", "study", "recall", "repeat", "intrusion", "prior_list", "prior_input")
_SEPARATOR = re.compile(r"[,;|\t\r\n]|\\n|<br ?/?>")
_QUOTED_OR_NULL = re.compile(r"""("(?:\\.|[^"])*"|'(?:\\.|[^'])*')|\b(?:null|NULL|NaN|nan|NA)\b""")
_CODE = re.compile(r"(0|-\d+)(\.0)?")


def from_scored(table: Table, list_length: int | None) -> Table:
    """A row per item or per response, with its serial position `input` and its `output`."""
    keys = [name for name in ("subject", "session", "list") if table.has(name)]
    places = pd.DataFrame({name: table.labels(name).codes for name in keys})
    serial, output = (table.numbers(n, "give a position, or leave it blank") for n in _SCORES[:2])
    if not table.has("item"):
        if list_length is None:
            table.require(["item"], f", or if there are no words, {spelled('list_length', 'N')}")
        assert list_length is not None
        mend = f"give a serial position from 1 to {list_length}, or -1 for an intrusion"
        table.refuse("input", (serial == 0) | (serial > list_length), mend)
        # A column describes the list only if it never changes within one.
        varies = table.frame.groupby([places[key].to_numpy() for key in keys]).nunique().max() > 1
        study = table.frame.loc[~places.duplicated().to_numpy(), ~varies]
        every = np.tile(np.arange(1, list_length + 1), len(study))
        parts = [study.iloc[np.arange(len(study)).repeat(list_length)]]
        parts[0] = parts[0].assign(trial_type="study", position=every, item=every)
        item = np.where(serial > 0, serial, -1).astype(int)
        recall = table.frame.assign(trial_type="recall", position=output, item=item)
        parts.append(recall[~np.isnan(output)])
        return table.holding(pd.concat(parts).drop(columns=list(_SCORES), errors="ignore"))
    lost = np.isnan(serial) & np.isnan(output) & (table.labels("item", words=True).codes >= 0)
    table.refuse("item", lost, "its row has neither input nor output; give one, or remove the row")
    places["item"], parts = [bare(str(item)) for item in table.frame["item"]], []
    for phase, position in {"study": serial, "recall": output}.items():
        # An item has a row for each recall, and an intrusion one for each list that studied it.
        is_new = ~places.assign(position=position).duplicated().to_numpy() & ~np.isnan(position)
        parts.append(table.frame.assign(trial_type=phase, position=position)[is_new])
    return table.holding(pd.concat(parts).drop(columns=list(_SCORES), errors="ignore"))


def with_cells(table: Table, pointed: Collection[str]) -> Table:
    """The table with its columns called `studied` and `responses`, if it has a row per list."""
    table = table.with_one_of("studied", *_STUDIED)
    if table.has("studied") and "responses" not in pointed:
        shown = [{*map(bare, split_cell(cell))} for cell in table.frame["studied"]]
        rivals = [
            table.account.parts.get(str(name), str(name))
            for name, column in table.frame.drop(columns="studied").items()
            if plain_name(name) in _RESPONSES or _holds_studied_words(column, shown)
        ]
        only_one("responses", rivals)
        table = table.with_one_of("responses", *_RESPONSES)
    return table


def _holds_studied_words(column: pd.Series, shown: list[set[str]]) -> bool:
    said = ({*map(bare, re.findall(r"[^\W\d_]{2,}", str(cell)))} for cell in column)
    return 2 * sum(map(bool, map(set.intersection, said, shown))) > sum(map(bool, shown))


def from_lists(table: Table) -> Table:
    """A row per list, with the words `studied` in one cell and the `responses` in another."""
    table.require(("studied", "responses"))
    shown = [split_cell(cell) for cell in table.frame["studied"]]
    typed = [split_cell(cell, at_spaces=False) for cell in table.frame["responses"]]
    rows = np.flatnonzero([*map(len, shown)])
    if max(map(len, shown), default=0) < 2:
        mend = "give each list's words in one cell, or a row per event with a column trial_type"
        table.refuse("studied", np.ones(len(table), dtype=bool), mend)
    per_item, labels = {}, {}
    for name, column in table.frame.drop(columns=["studied", "responses"]).items():
        # A column with a value for each studied word describes the items.
        cells = {row: split_cell(cell) for row, cell in zip(rows, column.iloc[rows], strict=True)}
        if name != "subject" and all(len(cells[row]) == len(shown[row]) for row in rows):
            per_item[str(name)] = cells
        else:
            with suppress(InputError):
                labels[str(name)] = table.labels(str(name)).at(rows)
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
    for name, cells in per_item.items():
        values = np.full(len(new), "", dtype=object)
        values[new["trial_type"] == "study"] = [v for r in lists for v in cells[r][: len(shown[r])]]
        frame[name] = values
    if not table.has("list"):
        subjects = table.labels("subject").codes[new["row"]]
        frame["list"] = new.groupby(subjects)["number"].rank("dense").to_numpy()
    described = {name: new[name].to_numpy() for name in ("trial_type", "position", "item")}
    frame = frame.rename(columns={"trial_type": "other_trial_type"}).assign(**described)
    return table.holding(frame)


def _remove_padding(table: Table, shown: list[list[str]], typed: list[list[str]]) -> None:
    """Take from the ends of the cells each code, such as 0 or NA, that stands nowhere else."""
    codes = {w for cell in shown + typed for w in cell if w in BLANKS or _CODE.fullmatch(w)}
    for cell in shown + typed:
        codes -= {w for w, following in zip(cell, cell[1:], strict=False) if following != w}
    if "-1" in codes and not any("-1" in cell for cell in shown):
        mend = "-1 could be padding or an intrusion; pad with 0, or write INTRUSION"
        table.refuse("responses", np.array(["-1" in cell for cell in typed]), mend)
    for cell in shown + typed:
        cell[:] = [word for word in cell if word not in codes]
    if codes:
        table.account.parts["padding"] = " and ".join(sorted(codes))


def _gather(table: Table, shown: list[list[str]], typed: list[list[str]]) -> dict[int, list[str]]:
    """The responses to each list, by the list's first row. A list may take several rows."""
    keys = [table.labels(name).codes for name in ("subject", "session", "list") if table.has(name)]
    pool = {bare(word): word for words in shown for word in words}
    entries = [len(" ".join(cell).split()) for cell in typed if cell]
    has_row_each = table.has("list") and 2 * entries.count(1) > len(entries)
    lists: dict[int, list[str]] = {}
    for row, studied in enumerate(shown):
        first = next(reversed(lists), row)
        responses = _words(typed[row], studied or shown[first], pool)
        goes_on = first != row and studied in ([], shown[first])
        goes_on = goes_on and all(key[row] in (key[first], -1) for key in keys)
        if goes_on and studied and not table.has("list"):
            goes_on = False
            if (
                min(len(lists[first]), len(responses)) < 2
                and table.account.parts.get("list") != NONE
            ):
                raise InputError(
                    f"{table.where(row)} has the same words as the row before, so it could go on "
                    f"with that list or study it again; of {', '.join(table.header[:60])}, name "
                    f"the column that numbers the lists with {pointing('list')}, with none as "
                    "NAME if each row is a list"
                )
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
    """The words of a list, of a list written in JSON, Python or R, or of text with separators."""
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
    """Typed text as single words, but for those that were studied as one, such as ice cream."""

    def is_one(tokens: list[str]) -> bool:
        if (word := pool.get(key := bare("".join(tokens)))) is None:
            return False
        is_spelt_apart = [*map(bare, re.split(r"[\s/-]+", word))] == [*map(bare, tokens)]
        if key in own:
            return is_spelt_apart or not any(bare(token) in pool for token in tokens)
        return is_spelt_apart and not own.intersection(map(bare, tokens))

    words, own = [], {*map(bare, studied)}
    for response in typed:
        unnumbered = re.sub(r"(?<!\S)\d{1,2}[.)]\s*(?=[^\W\d])", "", response)  # 1. cat 2) dog
        tokens = [t for t in re.split(r"[\s/]+|\.(?!\d)", unnumbered) if any(map(str.isalnum, t))]
        while tokens:
            span = next((n for n in range(min(len(tokens), 5), 1, -1) if is_one(tokens[:n])), 1)
            words.append(" ".join(tokens[:span]))
            del tokens[:span]
    return words
