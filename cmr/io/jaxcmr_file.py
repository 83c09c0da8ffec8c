"""jaxcmr's HDF5 files.

/data holds the data set, with each array transposed. Files written here also have /cmr, which
jaxcmr does not look at, for everything that a data set has no place for.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cmr.data import INTRUSION, RecallData
from cmr.errors import InputError
from cmr.io import jaxcmr
from cmr.io.checks import parsing, refuse_cell, whole_matrix
from cmr.io.contents import Contents
from cmr.io.items import check_words, refuse_past_end
from cmr.io.options import Options

VERSION = 1


def write(data: RecallData, path: Path) -> None:
    import h5py

    dataset, codings = jaxcmr.coded_dataset(data)
    description = {
        "version": VERSION,
        "recall_period": data.recall_period,
        "words": None if data.words is None else data.words.tolist(),
        "fields": {name: coding._asdict() for name, coding in codings.items()},
    }
    extras: dict[str, Any] = {
        "responses": data.recalls,
        "times": data.times,
        "similarity": data.similarity,
        # As bytes, because HDF5 cannot put a checksum on strings.
        "description": np.frombuffer(json.dumps(description).encode(), dtype=np.uint8),
    }
    with h5py.File(path, "w", libver=("v110", "v110"), locking=False) as file:
        for group, members in {"data": dataset, "cmr": extras}.items():
            for key, values in members.items():
                if values is not None:
                    packing = {"compression": 1, "shuffle": True, "fletcher32": True}
                    options = packing if values.size else {}
                    file.create_dataset(f"{group}/{key}", data=values.T, **options)


def read(given: Path | Mapping[str, Any], options: Options) -> Contents:
    if not isinstance(given, Path):
        return jaxcmr.contents_of(given)
    from cmr.io.hdf5 import KIND, read_hdf5

    file = read_hdf5(given)
    dataset = jaxcmr.dataset_in(file)
    contents = jaxcmr.contents_of(dataset)
    if "cmr" in file:
        with parsing(KIND):
            _restore(contents, dataset, file["cmr"])
    return contents


def _restore(contents: Contents, dataset: jaxcmr.Dataset, extras: Mapping[str, Any]) -> None:
    description = json.loads(extras["description"].tobytes())
    if description["version"] > VERSION:
        raise InputError("a later release of cmr wrote this file; upgrade to read it")
    responses = whole_matrix("/cmr/responses", extras["responses"], INTRUSION, "it is damaged")
    if len(responses) == len(contents.recalls):
        refuse_past_end("/cmr/responses", responses, contents.list_length)
    scored = jaxcmr.scored_recalls(responses, int(contents.list_length.max()))
    if not np.array_equal(scored, contents.recalls):
        raise InputError(
            "/data/recalls was changed after cmr wrote the file; delete /cmr to read /data alone"
        )
    contents.recalls = responses
    contents.times = extras.get("times")
    contents.similarity = extras.get("similarity")
    contents.recall_period = description["recall_period"]
    if words := description["words"]:
        check_words(len(words), max(map(len, words)), contents.presented.size)
        contents.words = words
    restored = {}
    for name, coding in description["fields"].items():
        key, labels = jaxcmr.Coding(**coding)
        restored[name] = values = dataset[key]
        contents.fields.pop(key, None)
        if labels is not None:
            refuse_cell(key, values, (values < 0) | (values > len(labels)), "it has no label")
            restored[name] = np.array([None, *labels], dtype=object)[values]
    contents.subject = restored.pop("subject")
    contents.source = restored.pop("source", None)
    contents.fields.update(restored)
    contents.automatic_source = False
