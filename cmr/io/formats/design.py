"""A TOML file of `cmr.design`'s arguments, read as data that have no responses yet."""

import tomllib
from pathlib import Path
from typing import Any

from cmr.data import as_data, design
from cmr.errors import InputError
from cmr.io import polyn
from cmr.io.checks import reading
from cmr.io.formats.reading import Reading
from cmr.io.tables.cells import open_text
from cmr.io.words.lists import read_words
from cmr.io.words.matrices import read_similarity
from cmr.io.words.similarity import with_similarity


def read(path: Path) -> Reading:
    with open_text(path) as file:
        try:
            arguments = tomllib.loads(file.read())
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from None
    similarity, vectors = (_file(path, name, arguments) for name in ("similarity", "vectors"))
    if isinstance(arguments.get("words"), str):
        with reading(_file(path, "words", arguments)) as words:
            arguments["words"] = read_words(words)
    elif "words" not in arguments and similarity is not None and vectors is None:
        with reading(similarity) as matrix:
            arguments["similarity"], arguments["words"] = read_similarity(matrix)
        similarity = None
    elif "words" not in arguments and vectors is not None:
        raise InputError("vectors need words, the pool to draw from; give it too")
    data = as_data(design(**arguments))
    pool = None if data.words is None or (similarity or vectors) is None else data.words
    return Reading(with_similarity(data, similarity, vectors, pool, ""))


def _file(design_file: Path, name: str, arguments: dict[str, Any]) -> Any:
    """Take a file's name out of the arguments. It is relative to the design file."""
    given = arguments.pop(name, None)
    if not isinstance(given, str | None):
        raise InputError(f"{name} must be the name of a file")
    if given == polyn.NAME:
        return polyn.files()[1]
    if name == "vectors" and str(given).partition(":")[0] == "embed":
        return given
    return None if given is None else design_file.parent / Path(given).expanduser()
