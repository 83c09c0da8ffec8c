"""jaxcmr's data sets: dicts of integer matrices with a row per list."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cmr.data import INTRUSION, RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io.checks import reading, refuse_cell, refuse_gaps, whole_matrix, widened
from cmr.io.contents import Contents, assemble, field_name
from cmr.io.items import check_widths, list_lengths, refuse_past_end
from cmr.io.options import Options

Dataset = dict[str, Array]

_NOT_FIELDS = (
    "subject",
    "listLength",
    "pres_itemnos",
    "pres_itemids",
    "times",
    "irt",
    "intrusions",
)


def read_dataset(file: Any) -> Dataset:
    """The arrays under /data in an HDF5 file, as jaxcmr loads them: with a row per list."""
    from cmr.io.hdf5 import read_hdf5

    with reading(file) as path:
        return dataset_in(read_hdf5(path, skip=("cmr",)))


def dataset_in(file: Mapping[str, Any]) -> Dataset:
    if not isinstance(file.get("data"), dict):
        raise InputError("it has no group called /data, where jaxcmr keeps its arrays")
    members = file["data"].items()
    return {key: np.ascontiguousarray(one) for key, one in members if isinstance(one, np.ndarray)}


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
    """A jaxcmr data set, of NumPy or JAX arrays, as `RecallData`. `cmr.load` takes one too."""
    return assemble(contents_of(dataset), Options(drop_repeated_words=drop_repeated_words))


def contents_of(dataset: Mapping[str, Any]) -> Contents:
    for key in ("recalls", "pres_itemnos"):
        if key not in dataset:
            raise InputError(f"there is no {key}; jaxcmr data need recalls and pres_itemnos")
    codes = "give serial positions from 1, with 0 to pad"
    recalls = whole_matrix("recalls", dataset["recalls"], INTRUSION, codes)
    numbers = whole_matrix("pres_itemnos", dataset["pres_itemnos"], 0, codes)
    check_widths(numbers, recalls)
    studied = numbers > 0
    lengths = list_lengths(dataset.get("listLength"), numbers, len(numbers))
    mend = "jaxcmr numbers a list's items from 1, and keeps word-pool numbers in pres_itemids"
    refuse_cell("pres_itemnos", numbers, numbers > np.arange(1, numbers.shape[1] + 1), mend)
    refuse_past_end("recalls", recalls, lengths)
    refuse_gaps("recalls", recalls, recalls != 0)

    contents = Contents(recalls, lengths, subject=dataset.get("subject"), first_number=1)
    if "pres_itemids" in dataset:
        mend = "give a word-pool number from 1 for each item of pres_itemnos"
        pool = whole_matrix("pres_itemids", dataset["pres_itemids"], 0, mend)
        arrays.require_shape("pres_itemids", pool, numbers.shape, mend)
        refuse_cell("pres_itemids", pool, (pool > 0) != studied, mend)
        contents.presented = pool - 1
    else:
        contents.presented, contents.numbering = numbers - 1, "list"
    for key, values in dataset.items():
        shapes = (numbers.shape, lengths.shape, (len(lengths), 1))
        if _is_field(key) and np.shape(values) in shapes:
            contents.fields[field_name(key)] = widened(np.asarray(values))
    return contents


def _is_field(key: str) -> bool:
    return key not in _NOT_FIELDS and not key.startswith(("rec_", "recalls"))


class Coding(NamedTuple):
    """How a field is kept in a data set, which has room only for numbers and simple names."""

    key: str
    labels: list[Any] | None
    """The label that each code from 1 stands for, if the field is not numeric."""


def to_dataset(data: RecallData, *, keep_repeats: bool = False) -> Dataset:
    """`data` as jaxcmr holds it.

    Intrusions are deleted, and repeats too unless `keep_repeats` is set. Text labels become codes
    from 1, in sorted order. Times, words, similarities and the recall period have no place.
    """
    return coded_dataset(data, keep_repeats)[0]


def coded_dataset(
    data: RecallData, keep_repeats: bool = False
) -> tuple[Dataset, dict[str, Coding]]:
    lists = data.lists
    recalls = scored_recalls(data.recalls, lists.width, keep_repeats)
    dataset = {
        "listLength": lists.list_length.astype(np.int64)[:, None],
        "pres_itemnos": lists.studied * np.arange(1, lists.width + 1),
        "recalls": recalls,
    }
    if lists.presented is not None:
        numbers = dataset["pres_itemids"] = lists.presented.astype(np.int64) + 1
        recalled = np.take_along_axis(numbers, np.maximum(recalls - 1, 0), axis=1)
        dataset["rec_itemids"] = recalled * (recalls > 0)
    named = {"subject": lists.subject, "source": lists.source, **lists.fields}
    codings = {}
    for number, (name, values) in enumerate(named.items()):
        if values is None:
            continue
        key = "listtype" if name == "list_type" else name
        simple = name.isidentifier() and _is_field(name) and field_name(name) == name
        if name != "subject" and (not simple or name.startswith("field_")):
            key = f"field_{number}"
        labels = None
        if values.dtype.kind not in "biuf":
            values, labels = _codes(name, values, lists.studied)
        dataset[key] = widened(values[:, None] if values.ndim == 1 else values).copy()
        codings[name] = Coding(key, labels)
    return dataset, codings


def _codes(name: str, values: Array, studied: Array) -> tuple[Array, list[Any]]:
    """Codes from 1, with 0 for a blank, and the labels that they stand for."""
    values = values.astype(str) if values.dtype.kind in "mMS" else values
    known = ~arrays.missing(values) & (studied if values.ndim == 2 else True)
    labels, found = arrays.encode(name, values[known])
    codes = np.zeros(values.shape, dtype=np.int64)
    codes[known] = found + 1
    return codes, [np.asarray(label).item() for label in labels.tolist()]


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
