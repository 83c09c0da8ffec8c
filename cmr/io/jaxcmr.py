"""jaxcmr's data sets, which are dicts of integer matrices with a row per list, and their files.

In an HDF5 file, /data holds the data set with each array transposed. Files written here also have
/cmr, which jaxcmr does not look at, for everything that a data set has no place for.
"""

import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import INTRUSION, RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import checks, matrices
from cmr.io.blocks import blocks
from cmr.io.hdf5 import open_hdf5
from cmr.io.names import field_name
from cmr.io.pools import check_words
from cmr.io.reading import Reading

__all__ = ["from_dataset", "read_dataset", "to_dataset"]

Dataset = dict[str, Array]

VERSION = 2
"""Of /cmr. Version 2 added intruded words, rejections, and a recall period for each list."""

_NOT_FIELDS = {
    *("subject", "listLength", "pres_itemnos", "pres_itemids", "times", "irt", "intrusions"),
    *("list_length", "mixed_sources"),
}
_PACKING = {"compression": 1, "shuffle": True, "fletcher32": True}
_NO_POOL = (
    "these data have no pres_itemids, the word-pool numbers; leave out words and similarities"
)


def read_dataset(file: Any) -> Dataset:
    """Read a jaxcmr file as jaxcmr does.

    Returns
    -------
    dict
        The arrays under /data, each with a row per list.
    """
    with checks.reading(file) as path, open_hdf5(path) as opened:
        return _arrays(opened, "data")


def _arrays(file: Any, group: str) -> Dataset:
    if not hasattr(file.get(group), "items"):
        raise InputError(f"it has no group called /{group}, where jaxcmr keeps its arrays")
    return {
        key: np.ascontiguousarray(
            np.asarray((one.asstr() if one.dtype.kind in "OS" else one)[()]).T
        )
        for key, one in file[group].items()
        if getattr(one, "shape", None) is not None
    }


def is_dataset(given: Mapping[str, Any]) -> bool:
    """Whether pres_itemnos numbers items within each list; EMBAM's holds word-pool numbers."""
    if "pres_itemids" in given:
        return True
    if "pres_itemnos" not in given:
        return False
    numbers = arrays.copied("pres_itemnos", given["pres_itemnos"])
    if numbers.ndim != 2 or numbers.dtype.kind not in "iuf":
        return False
    return bool((numbers <= np.arange(1, numbers.shape[1] + 1)).all())


def from_dataset(dataset: Mapping[str, Any], *, drop_repeated_words: bool = False) -> RecallData:
    """Turn a jaxcmr data set into `RecallData`, as `cmr.load` does.

    Parameters
    ----------
    drop_repeated_words : bool, default False
        Leave out the lists that study a word twice.
    """
    data = read(dataset).with_source(None)
    return data[~data.lists.has_repeated_words] if drop_repeated_words else data


def read(given: Path | Mapping[str, Any]) -> Reading:
    if not isinstance(given, Path):
        return _read_arrays(given)
    with open_hdf5(given) as file:
        dataset = _arrays(file, "data")
        reading = _read_arrays(dataset)
        if "cmr" not in file:
            return reading
        return Reading(_restored(reading.data, dataset, _arrays(file, "cmr")), find_source=False)


def _read_arrays(dataset: Mapping[str, Any]) -> Reading:
    for key in ("recalls", "pres_itemnos"):
        if key not in dataset:
            raise InputError(f"there is no {key}; jaxcmr data need recalls and pres_itemnos")
    mend = "jaxcmr numbers a list's items from 1, and keeps word-pool numbers in pres_itemids"
    numbers = matrices.whole("pres_itemnos", dataset["pres_itemnos"], 0, mend)
    count, width = numbers.shape
    studied, positions = numbers > 0, np.arange(1, width + 1)
    arrays.refuse("pres_itemnos", numbers, numbers > positions, mend)
    stated = arrays.copied("listLength", dataset.get("listLength", studied.sum(axis=1)))
    if stated.size not in (1, count):
        raise InputError("listLength needs one value, or one for each list")
    wrong = studied != (positions <= arrays.numbers("listLength", stated).reshape(-1, 1))
    arrays.refuse("pres_itemnos", numbers, wrong, "give listLength items, and then only 0")
    presented, why_unnumbered = None, ""
    if "pres_itemids" in dataset:
        mend = "give word-pool numbers from 1, with 0 to pad"
        presented = matrices.whole("pres_itemids", dataset["pres_itemids"], 0, mend) - 1
    elif (studied & (numbers != positions)).any():
        # These numbers tell which items of a list are one word, but nothing across lists.
        own = numbers - 1 + width * np.arange(count)[:, None]
        presented, why_unnumbered = np.where(studied, own, -1), _NO_POOL
    labels = {
        key: values
        for key, values in dataset.items()
        if key == "subject"
        or (_is_field(key) and np.shape(values) in (numbers.shape, (count,), (count, 1)))
    }
    recalls = arrays.numbers("recalls", arrays.matrix("recalls", dataset["recalls"], 0))
    recalls = matrices.with_zero_padding("recalls", recalls)
    data = matrices.build(recalls, labels, list_length=studied.sum(axis=1), presented=presented)
    return Reading(data, why_unnumbered=why_unnumbered)


def _restored(data: RecallData, dataset: Dataset, extras: Dataset) -> RecallData:
    """The data as they were written, given what /data and /cmr hold."""
    description = json.loads(extras["description"].tobytes())
    if description["version"] > VERSION:
        raise InputError("a later release of cmr wrote this file; upgrade to read it")
    responses = matrices.whole("/cmr/responses", extras["responses"], INTRUSION, "it is damaged")
    if not np.array_equal(scored_recalls(responses, data.lists.width), dataset["recalls"]):
        raise InputError(
            "/data/recalls was changed after cmr wrote the file; delete /cmr to read /data alone"
        )
    if words := description["words"]:
        check_words(len(words), max(map(len, words)), 10 * len(words))
    fields = dict(data.fields)
    for name, coding in description["fields"].items():
        key, labels = coding["key"], coding["labels"]
        fields.pop(field_name(key), None)
        fields[name] = values = dataset[key]
        if labels is not None:
            arrays.refuse(key, values, (values < 0) | (values > len(labels)), "it has no label")
            fields[name] = np.array([None, *labels], dtype=object)[values]
    return data.replace(
        recalls=responses,
        words=words,
        recall_period=extras.get("recall_period", description["recall_period"]),
        subject=fields.pop("subject"),
        source=fields.pop("source", None),
        fields=fields,
        **{name: extras.get(name) for name in ("times", "similarity", "recalled", "rejected")},
    )


def _is_field(key: str) -> bool:
    return key not in _NOT_FIELDS and not key.startswith(("rec_", "recalls"))


def to_dataset(data: RecallData, *, keep_repeats: bool = False) -> Dataset:
    """Turn `RecallData` into a data set as jaxcmr holds it.

    Intrusions are deleted. Text labels become codes from 1, in sorted order. Times, words,
    rejections, similarities and the recall period have no place.

    Parameters
    ----------
    keep_repeats : bool, default False
        Keep further recalls of a word.

    Returns
    -------
    dict
        Integer matrices with a row per list.
    """
    return _coded(data, keep_repeats, _labels(data))


def _coded(data: RecallData, keep_repeats: bool, labels: Mapping[str, list[Any]]) -> Dataset:
    lists = data.lists
    recalls = scored_recalls(data.recalls, lists.width, keep_repeats)
    dataset = {
        "listLength": lists.list_length.astype(np.int64)[:, None],
        "pres_itemnos": _item_numbers(lists.first_positions),
        "recalls": recalls,
    }
    if lists.presented is not None:
        numbers = dataset["pres_itemids"] = lists.presented.astype(np.int64) + 1
        recalled = np.take_along_axis(numbers, np.maximum(recalls - 1, 0), axis=1)
        dataset["rec_itemids"] = recalled * (recalls > 0)
    for name, (key, values) in _labelled(data).items():
        if name in labels:
            known, found, index = _encoded(name, values, lists.studied)
            code_of = {label: code for code, label in enumerate(labels[name], 1)}
            values = np.zeros(values.shape, dtype=np.int64)
            values[known] = np.array([code_of[label] for label in found], dtype=np.int64)[index]
        dataset[key] = matrices.widened(values[:, None] if values.ndim == 1 else values).copy()
    return dataset


def _item_numbers(first_positions: Array) -> Array:
    """Each item's number within its list: words count from 1 as they first appear."""
    words_so_far = (first_positions == np.arange(1, first_positions.shape[1] + 1)).cumsum(axis=1)
    numbers = np.take_along_axis(words_so_far, np.maximum(first_positions, 1) - 1, axis=1)
    return numbers * (first_positions > 0)


def _labelled(data: RecallData) -> dict[str, tuple[str, Array]]:
    """The subject, source and fields, each with its key in a data set, whose names are simple."""
    named = {"subject": data.subject, "source": data.source, **data.fields}
    found: dict[str, tuple[str, Array]] = {}
    for name, values in named.items():
        key = "listtype" if name == "list_type" else name
        simple = name.isidentifier() and _is_field(name) and name in ("source", field_name(name))
        if name != "subject" and (not simple or name.startswith("field_")):
            key = f"field_{len(found)}"
        if values is not None:
            found[name] = key, values
    return found


def _encoded(name: str, values: Array, studied: Array) -> tuple[Array, list[Any], Array]:
    """The cells that have a label, the distinct labels, and each such cell's index among them."""
    values = values.astype(str) if values.dtype.kind in "mMS" else values
    known = ~arrays.missing(values) & (studied if values.ndim == 2 else True)
    labels, index = arrays.encode(name, values[known])
    return known, [np.asarray(label).item() for label in labels.tolist()], index


def _labels(data: RecallData) -> dict[str, list[Any]]:
    """The labels of each field that is not numeric, in order. Their codes count from 1."""
    found: dict[str, list[Any]] = {}
    for _, block in blocks(data):
        for name, (_, values) in _labelled(block).items():
            if values.dtype.kind not in "biuf":
                both = [*found.get(name, []), *_encoded(name, values, block.lists.studied)[1]]
                found[name] = arrays.encode(name, np.array(both, dtype=object))[0].tolist()
    return found


def scored_recalls(recalls: Array, width: int, keep_repeats: bool = False) -> Array:
    """Recalls without intrusions and repeats, closed up, and at least `width` wide."""
    keep = recalls > 0
    if not keep_repeats:
        seen = np.zeros(len(recalls) * (width + 1), dtype=bool)
        first_cell = np.arange(len(recalls)) * (width + 1)
        for output, positions in enumerate(recalls.T):
            cells = first_cell + np.maximum(positions, 0)
            keep[:, output] &= ~seen[cells]
            seen[cells] = True
    counts = keep.sum(axis=1)
    scored = np.zeros((len(recalls), max(width, counts.max(initial=0))), dtype=np.int64)
    scored[np.arange(scored.shape[1]) < counts[:, None]] = recalls[keep]
    return scored


def write(data: RecallData, path: Path) -> None:
    import h5py

    labels, has_words = _labels(data), data.names_intrusions
    # HDF5 crashes when a write fails, as on a full disk, so it compresses into memory.
    packed = BytesIO()
    with h5py.File(packed, "w", libver=("v110", "v110")) as file:
        for rows, block in blocks(data):
            named = _labelled(block)
            per_list = {"listLength", *(key for key, values in named.values() if values.ndim == 1)}
            for key, values in _coded(block, False, labels).items():
                shape = (len(data), 1 if key in per_list else data.lists.width)
                _store(file, f"data/{key}", values, shape, rows)
            recalled = block.recalled if has_words else None
            extras = {"responses": block.recalls, "times": block.times, "recalled": recalled}
            for key, extra in (extras | {"rejected": block.rejected}).items():
                _store(file, f"cmr/{key}", extra, data.recalls.shape, rows)
        description = {
            "version": VERSION,
            "recall_period": period if isinstance(period := data.recall_period, float) else None,
            "words": None if data.words is None else data.words.tolist(),
            "fields": {n: {"key": key, "labels": labels.get(n)} for n, (key, _) in named.items()},
        }
        # As bytes, because HDF5 cannot put a checksum on strings.
        text = np.frombuffer(json.dumps(description).encode(), dtype=np.uint8)
        file.create_dataset("cmr/description", data=text, **_PACKING)
        for key, whole in {
            "similarity": data.similarity,
            "recall_period": data.recall_period,
        }.items():
            if isinstance(whole, np.ndarray):
                file.create_dataset(f"cmr/{key}", data=whole.T, **_PACKING)
    path.write_bytes(packed.getbuffer())


def _store(file: Any, name: str, values: Array | None, shape: tuple[int, ...], rows: slice) -> None:
    """Write a block's rows of a matrix of this shape, transposed."""
    if values is None:
        return
    if name not in file:
        packing = _PACKING | {"chunks": (shape[1], len(values))} if shape[1] else {}
        file.create_dataset(name, shape[::-1], values.dtype, **packing)
    if values.size:
        file[name][: values.shape[1], rows] = values.T
