"""EMBAM and Behavioral Toolbox files: find the structs that hold lists, and choose among them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.io import items, jaxcmr
from cmr.io.checks import check_padding
from cmr.io.contents import Contents, find_name
from cmr.io.embam_struct import Struct, StructReader, as_wide
from cmr.io.matlab import read_mat
from cmr.io.options import Options, spelled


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
            contents = StructReader(struct).read(options.list_length)
    except InputError as error:
        raise InputError(f"in {name}, {error}" if name else str(error)) from None
    if name:
        contents.place = lambda row: f"row {row + 1} of {name}"
    return contents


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
            blocks = [as_wide(block, width, padding) for block in blocks]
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
