"""EMBAM and Behavioral Toolbox structs: matrices of lists by events, in a .mat file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import INTRUSION, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.io import items, jaxcmr
from cmr.io.checks import check_padding, refuse_cell, refuse_gaps, whole_matrix, widened
from cmr.io.contents import Contents, field_name, find_name, per_list_if_constant, plain_name
from cmr.io.matlab import read_mat
from cmr.io.options import Options, spelled
from cmr.limits import MAX_LIST_LENGTH

Struct = Mapping[str, Any]

_REPEAT = -2
_CODES = "give serial positions from 1, with 0 to pad, -1 for an intrusion and -2 for a repeat"
_NOT_FIELDS = {
    *("recalls", "recitemnos", "recitems", "times", "intrusions", "subject", "listlength"),
    *("presitemnos", "presitems", "item", "itemno", "serialpos"),
}


def read(given: Path | Struct, options: Options) -> Contents:
    variables = read_mat(given, skip=("rec", "rec_items")) if isinstance(given, Path) else given
    groups = dict(_groups(variables, ""))
    if not groups:
        raise InputError(
            "it has no struct with the field recalls, or with pres_itemnos and rec_itemnos; "
            f"its variables are {', '.join(variables) or 'none'}"
        )
    if options.group is not None:
        names = [_group_name(name.strip(), groups) for name in options.group.split(",")]
        groups = {name: groups[name] for name in names}
    parts = {name: _read_group(name, struct, options) for name, struct in groups.items()}
    by_last_name = {name.rpartition(".")[2]: part for name, part in parts.items()}
    if options.group is None and by_last_name.keys() == {"full", "co", "sh"}:
        return _without_practice(**by_last_name)
    lengths = [length for part in parts.values() for length in np.unique(part.list_length)]
    if options.group is None and len(set(lengths)) < len(lengths):
        raise InputError(
            f"it holds several groups of lists ({', '.join(parts)}); choose with "
            f"{spelled('group', 'NAME')}, with commas between several"
        )
    return _joined(list(parts.values()))


def _groups(struct: Struct, name: str) -> Iterator[tuple[str, Struct]]:
    if find_name("recalls", struct) or (
        find_name("pres_itemnos", struct) and find_name("rec_itemnos", struct)
    ):
        yield name, struct
    for key, member in struct.items():
        if isinstance(member, Mapping):
            yield from _groups(member, f"{name}.{key}" if name else key)


def _group_name(wanted: str, groups: Mapping[str, Struct]) -> str:
    matches = [name for name in groups if f".{name}".endswith(f".{wanted}")]
    if len(matches) != 1:
        raise unknown("group", wanted, groups)
    return matches[0]


def _read_group(name: str, struct: Struct, options: Options) -> Contents:
    try:
        if "pres_itemids" in struct:
            contents = jaxcmr.contents_of(struct)
        else:
            contents = _Group(struct).read(options.list_length)
    except InputError as error:
        raise InputError(f"in {name}, {error}" if name else str(error)) from None
    if name:
        contents.place = lambda row: f"row {row + 1} of {name}"
    return contents


class _Group:
    def __init__(self, struct: Struct) -> None:
        self.struct = struct
        subject = self.get("subject")
        responses = self.get("recalls")
        shape = np.shape(self.get("rec_itemnos") if responses is None else responses)
        if len(shape) == 2 and shape[0] > 1:
            self.count = shape[0]
        else:
            self.count = 1 if subject is None else np.size(subject)

    def get(self, name: str) -> Any:
        return self.struct.get(find_name(name, self.struct) or "")

    def rows(self, name: str) -> Array | None:
        """A field with a row per list, even if it was squeezed to a vector."""
        if find_name(name, self.struct) is None:
            return None
        if self.get(name) is None and name == "pres_items":
            return None
        values = arrays.copied(name, self.get(name))
        if values.size == 0:
            return np.zeros((self.count, 0))
        if values.ndim < 2 or (values.ndim == 2 and len(values) == 1):
            values = values.reshape(-1, 1) if values.size == self.count else values.reshape(1, -1)
        if values.ndim != 2 or len(values) != self.count:
            raise InputError(
                f"{name} has shape {values.shape}, but there are {self.count:,} lists; "
                "give it a row for each"
            )
        return values

    def whole(self, name: str, low: int, meaning: str) -> Array | None:
        values = self.rows(name)
        return None if values is None else whole_matrix(name, values, low, meaning, nan=0)

    def read(self, list_length: int | None) -> Contents:
        numbers = self.whole("pres_itemnos", 0, "give word-pool numbers from 1, with 0 to pad")
        lengths = self.lengths(numbers, list_length)
        presented = None if numbers is None else numbers - 1
        recalls = self.recalls(presented, lengths)
        subject = self.rows("subject")
        return Contents(
            recalls,
            lengths,
            presented,
            subject=None if subject is None else widened(subject[:, 0]),
            times=self.times(recalls),
            words=None if presented is None else self.words(presented),
            fields=self.fields(lengths, recalls.shape[1]),
            first_number=1,
        )

    def lengths(self, numbers: Array | None, list_length: int | None) -> Array:
        stated = self.get("list_length") if list_length is None else list_length
        if numbers is not None:
            refuse_gaps("pres_itemnos", numbers, numbers > 0)
            counted = (numbers > 0).sum(axis=1)
            stated = counted if stated is None else stated
        if stated is None:
            raise InputError(
                f"there is no listLength or pres_itemnos; give {spelled('list_length', 'N')}"
            )
        limit = f"a list has from 1 to {MAX_LIST_LENGTH} items"
        lengths = whole_matrix("listLength", np.reshape(stated, (-1, 1)), 1, limit)
        refuse_cell("listLength", lengths, lengths > MAX_LIST_LENGTH, limit)
        if len(lengths) not in (1, self.count):
            raise InputError("listLength needs one value, or one for each list")
        lengths = np.broadcast_to(lengths, (self.count, 1))
        if numbers is not None:
            mend = "that row of pres_itemnos has another number of items"
            refuse_cell("listLength", lengths, lengths != counted[:, None], mend)
        return lengths[:, 0]

    def recalls(self, presented: Array | None, lengths: Array) -> Array:
        recalls = self.whole("recalls", _REPEAT, _CODES)
        numbers = self.whole("rec_itemnos", -(2**31), "give word-pool numbers")
        found = None
        if presented is not None and numbers is not None:
            found = items.positions_of(numbers - 1, numbers != 0, presented)
        if recalls is None:
            assert found is not None and numbers is not None
            refuse_gaps("rec_itemnos", numbers, numbers != 0)
            return found
        items.refuse_past_end("recalls", recalls, lengths)
        refuse_gaps("recalls", recalls, recalls != 0)
        if found is None or presented is None or numbers is None:
            mend = "a repeat's position comes from rec_itemnos and pres_itemnos; add them"
            refuse_cell("recalls", recalls, recalls == _REPEAT, mend)
            return recalls
        found, numbers = (_as_wide(values, recalls.shape[1], 0) for values in (found, numbers))
        named = np.take_along_axis(presented, np.maximum(recalls - 1, 0), axis=1) + 1
        wrong = (recalls > 0) & (named != numbers)
        wrong |= (recalls == _REPEAT) & (found <= 0)
        wrong |= (recalls == INTRUSION) & (found > 0)
        mend = "rec_itemnos and pres_itemnos say otherwise; score the recalls again"
        refuse_cell("recalls", recalls, wrong, mend)
        return np.where(recalls == _REPEAT, found, recalls)

    def times(self, recalls: Array) -> Array | None:
        times = self.rows("times")
        if times is None:
            return None
        times = arrays.numbers("times", times).astype(np.float64)
        times = _as_wide(times, recalls.shape[1], np.nan)
        wrong = ((times < 0) | np.isinf(times)) & (recalls != 0)
        refuse_cell("times", times, wrong, "give ms since recall began, or NaN where unknown")
        return times

    def words(self, presented: Array) -> Array | None:
        given = self.rows("pres_items")
        if given is None or given.shape != presented.shape:
            return None
        studied = presented >= 0
        wrong = np.zeros(studied.shape, dtype=bool)
        text = np.array([str(word) for word in given[studied]], dtype=object)
        pool, wrong[studied] = items.word_pool(presented[studied], text)
        refuse_cell("pres_items", given, wrong, "an earlier word has its number in pres_itemnos")
        return pool

    def fields(self, lengths: Array, responses: int) -> dict[str, Array]:
        studied = np.arange(lengths.max(initial=0)) < lengths[:, None]
        width = studied.shape[1]
        nested = self.get("pres")
        nested = nested if isinstance(nested, Mapping) else {}
        fields = {}
        for name, values in {**nested, **self.struct}.items():
            if plain_name(name) in _NOT_FIELDS or not isinstance(values, np.ndarray | list):
                continue
            values = widened(np.asarray(values))
            # Where there are as many recalls as items, only its name ties a matrix to study.
            of_study = name not in self.struct or name.startswith(("pres", "condition"))
            if values.dtype.kind not in "biufOU" or not 1 <= values.ndim <= 2:
                continue
            if values.size == self.count and self.count in values.shape:
                fields[field_name(name)] = values.ravel()
            elif (
                of_study
                and values.size >= studied.size
                and len(np.atleast_2d(values)) == len(studied)
            ):
                values = np.atleast_2d(values)[:, :width]
                constant = name not in self.struct
                fields[field_name(name)] = (
                    per_list_if_constant(values, studied) if constant else values
                )
            elif values.shape == studied.shape and width != responses:
                fields[field_name(name)] = values
        return fields


def _as_wide(values: Array, width: int, padding: Any) -> Array:
    extra = max(0, width - values.shape[1])
    return np.pad(values[:, :width], ((0, 0), (0, extra)), constant_values=padding)


def _without_practice(full: Contents, co: Contents, sh: Contents) -> Contents:
    """Polyn's control and shift lists, in the order in which `full` has them."""

    def keys(part: Contents) -> list[tuple[Any, ...]]:
        if part.presented is None or part.subject is None:
            raise InputError(f"choose among full, co and sh with {spelled('group', 'NAME')}")
        return list(zip(part.subject.tolist(), map(tuple, part.presented.tolist()), strict=True))

    tested = {*keys(co), *keys(sh)}
    rows = np.flatnonzero([key in tested for key in keys(full)])
    if len(rows) != len(co.recalls) + len(sh.recalls):
        raise InputError(f"co and sh are not part of full; give {spelled('group', 'NAME')}")
    for name in ("recalls", "list_length", "presented", "subject", "times"):
        if getattr(full, name) is not None:
            setattr(full, name, getattr(full, name)[rows])
    kept = ("session", "list_type", "pres_task")
    full.fields = {name: values[rows] for name, values in full.fields.items() if name in kept}
    place = full.place
    full.place = lambda row: place(rows[row])
    return full


def _joined(parts: list[Contents]) -> Contents:
    """Several groups as one, with what all of them have."""
    if len(parts) == 1:
        return parts[0]

    def stack(blocks: list[Any], padding: Any) -> Array | None:
        if any(block is None for block in blocks):
            return None
        if any(block.ndim == 2 for block in blocks):
            blocks = [
                block if block.ndim == 2 else block[:, None].repeat(part.list_length.max(), axis=1)
                for block, part in zip(blocks, parts, strict=True)
            ]
            width = max(block.shape[1] for block in blocks)
            check_padding(sum(map(len, blocks)), width, sum(block.size for block in blocks))
            blocks = [_as_wide(block, width, padding) for block in blocks]
        return np.concatenate(blocks)

    paddings = {"recalls": 0, "list_length": 0, "presented": -1, "subject": 0, "times": 0}
    joined = Contents(recalls=None, first_number=1)
    for name, padding in paddings.items():
        setattr(joined, name, stack([getattr(part, name) for part in parts], padding))
    for name in parts[0].fields:
        if (values := stack([part.fields.get(name) for part in parts], 0)) is not None:
            joined.fields[name] = values
    if all(part.words is not None for part in parts):
        numbers = np.concatenate([np.flatnonzero(part.words != "") for part in parts])
        words = np.concatenate([part.words[part.words != ""] for part in parts])
        joined.words, wrong = items.word_pool(numbers, words)
        if wrong.any():
            raise InputError(
                f"the groups give the number {numbers[wrong][0] + 1} to different words; "
                f"read them one at a time with {spelled('group', 'NAME')}"
            )
    places = [(part, row) for part in parts for row in range(len(part.recalls))]
    joined.place = lambda row: places[row][0].place(places[row][1])
    return joined
