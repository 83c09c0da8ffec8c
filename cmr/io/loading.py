"""`load`: choose a reader, and apply the options."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any
from unicodedata import normalize

import numpy as np

from cmr.data import RecallData, arrays, concat
from cmr.data.study_lists import typed_recall_period
from cmr.errors import InputError, whole_number
from cmr.io import formats, polyn
from cmr.io.formats.reading import NO_NUMBERS, Reading
from cmr.io.names import NONE, plain_name, refuse_two_spellings, spelled
from cmr.io.words.similarity import opened, with_similarity
from cmr.io.words.typos import match_typos
from cmr.limits import MAX_LIST_LENGTH

KEEP = "keep"


def load(
    data: Any,
    *,
    format: str | None = None,
    group: str | None = None,
    columns: Mapping[str, str] | None = None,
    trial_types: Mapping[str, str] | None = None,
    first_list: int | None = None,
    exclude: str | Sequence[str] | None = None,
    max_typos: int | None = None,
    source: str | None = None,
    times: str | None = None,
    similarity: Any = None,
    vectors: Any = None,
    words: Any = None,
    recall_period: float | str | None = KEEP,
    list_length: int | str | None = None,
    recalls: str | os.PathLike[str] | None = None,
    subjects: str | os.PathLike[str] | None = None,
    drop_repeated_words: bool = False,
) -> RecallData:
    """Read free-recall data. The result's `account` says what was read, and what was left out.

    Parameters
    ----------
    data : str, path, DataFrame, dict or RecallData, or a list of these
        ``"polyn2009"``, which is downloaded once; a file in one of the formats; a folder of BIDS
        events; a long table in psifr's layout; or a dict of `RecallData`'s arguments, of jaxcmr's
        or EMBAM's arrays, or as the course notebook makes it. A .toml file of `design`'s arguments
        gives lists without responses. Several are joined by `concat`.
    format : {"embam", "psifr", "jaxcmr", "murdock", "cmr2", "bids", "course", "design"}, optional
        By default the format is detected from the file's name, or from the keys or columns.
    group : str, optional
        The struct of a .mat file or the task of a BIDS folder, with commas between several; or the
        sheet of a workbook.
    columns : dict, optional
        Your table's name for each standard column, as in ``{"subject": "worker", "item": "word"}``.
    trial_types : dict, optional
        Whether rows of a type are ``"study"``, ``"recall"`` or ``"none"``.
    first_list : int, optional
        The number of the first list of BIDS events that is not practice.
    exclude : str or sequence of str, optional
        Files of a BIDS folder to leave out, by name or as in ``"sub-07_ses-2"``.
    max_typos : int, optional
        Score an intrusion as the word of its list that is at most this many typos away, from 0 to
        3. `cmr.io.near_misses` gives the rule, and lists what it matches.
    source : str, optional
        The column or field that holds each item's source. By default it is the one called
        ``source``, ``pres_task`` or ``task``, if there is one. ``"none"`` gives no sources.
    times : str, optional
        A table's column of recall times in ms, if it is not ``time_ms`` or ``rectime``.
    similarity : path, DataFrame or (pool, pool), optional
        A matrix in a .mat or .npy file, or a table with words along both edges. It is matched by
        word if it and the data both have words, and otherwise by word-pool number.
        ``"polyn2009"`` gives that experiment's similarities, and ``"none"`` removes the data's own.
    vectors : path, DataFrame, dict or (pool, dimensions), optional
        Word vectors, whose cosines become the similarities. ``"embed"`` takes the vectors from an
        embedding model, and ``"embed:MODEL"`` from one named on Hugging Face or kept in a folder.
    words : path or (pool,), optional
        The word pool in order, one word a line, for data or a matrix with numbers but no words.
    recall_period : float or None, optional
        Milliseconds allowed for recall, at least 1,000. By default, the period that the data state.
        None removes the limit.
    list_length : int, optional
        The number of items in a list, for data that give only the serial positions of recalls.
    recalls, subjects : path, optional
        The files of recalls and subjects that go with a CMR2 study file, if they are not named
        ``*_recs.txt`` and ``*_subject_ids.txt`` after its ``*_data.txt``. A matrix of serial
        positions can take `subjects` too.
    drop_repeated_words : bool, default False
        Leave out the lists that study a word twice.

    Examples
    --------
    >>> load({"recalls": [[3, 1], [2, 0]], "list_length": 3}, recall_period=30_000).recall_period
    30000.0
    """
    for name, value in {"format": format, "group": group, "source": source, "times": times}.items():
        if not isinstance(value, str | None):
            raise InputError(f"{name} must be a name, not a {type(value).__name__}")
    if isinstance(list_length, str) and list_length.isdecimal():
        list_length = int(list_length)
    if list_length is not None:
        list_length = whole_number("list_length", list_length, 1, MAX_LIST_LENGTH)
    period = _recall_period(recall_period)
    options = {
        "group": group,
        "columns": _pairs("columns", columns, "'subject': 'participant'"),
        "trial_types": _pairs("trial_types", trial_types, "'math': 'none'"),
        "first_list": None if first_list is None else whole_number("first_list", first_list, 0),
        "exclude": [*map(str, np.atleast_1d(exclude))] if exclude else None,
        "times": times,
        "list_length": list_length,
        "recalls": recalls,
        "subjects": subjects,
    }
    options = {name: value for name, value in options.items() if value is not None}
    inputs = list(data) if isinstance(data, list | tuple) else [data]
    is_polyn = (
        len(inputs) == 1 and isinstance(inputs[0], str) and inputs[0].casefold() == polyn.NAME
    )
    if is_polyn:
        inputs[0], stimuli = polyn.files()
        if similarity is None and vectors is None:
            similarity = stimuli
        elif words is None:
            words = stimuli
        period = polyn.RECALL_PERIOD if period == KEEP else period
    if isinstance(similarity, str) and similarity.casefold() == polyn.NAME:
        similarity = polyn.files()[1]
    _refuse_duplicates(inputs)
    readings = []
    for each in inputs:  # A comprehension would change the depth of warnings before Python 3.12.
        readings.append(_read(each, format, options, source, period, is_polyn))
    loaded = concat(reading.data for reading in readings)
    _refuse_two_spellings(readings)
    why_unnumbered, account = _why_unnumbered(readings, loaded), deepcopy(loaded.account)
    if drop_repeated_words and loaded.lists.has_repeated_words.any():
        if loaded.lists.has_repeated_words.all():
            raise InputError(
                f"every list studies a word twice; leave out {spelled('drop_repeated_words')}"
            )
        account.leave_out(loaded.lists.has_repeated_words.sum(), "list", "with a word twice")
        loaded = loaded[~loaded.lists.has_repeated_words]
    account.parts |= _possible_practice(loaded)
    loaded = with_similarity(loaded, similarity, vectors, words, why_unnumbered)
    loaded = match_typos(loaded, max_typos) if max_typos else loaded
    return loaded if loaded is inputs[0] else loaded.carrying(account)


def _read(
    given: Any,
    format: str | None,
    options: dict[str, Any],
    source: str | None,
    period: Any,
    has_period: bool,
) -> Reading:
    """Read one input. `has_period` says that its true recall period is known from elsewhere."""
    if isinstance(given, str) and not given:
        raise InputError("the name of the data is empty; give a file, or polyn2009")
    with opened(given, or_folder=True) as each:
        reading = formats.read(each, format and format.casefold(), options)
        data = reading.with_source(source)
        if isinstance(period, float) and not has_period and data.recall_period is None:
            _refuse_late_times(data, period)
    return reading._replace(data=data if period == KEEP else data.replace(recall_period=period))


def _refuse_late_times(data: RecallData, period: float) -> None:
    if data.times is not None and (late := data.times[data.times > period]).size:
        raise InputError(
            f"{late.size:,} response(s) come after the recall period of {period:,.0f} ms, the last "
            f"at {late.max():,.0f} ms. If the clock started before recall began, subtract the "
            "offset from the times. If recall really lasted that long, give "
            f"{spelled('recall_period', f'{np.ceil(late.max()):.0f}')}"
        )


def _possible_practice(data: RecallData) -> dict[str, str]:
    """The account's entry for fields that may mark some of the lists as practice."""
    found = []
    for name, values in data.fields.items():
        levels = sorted(
            map(str, {*values[~arrays.missing(values)].tolist()} if values.ndim == 1 else ())
        )
        marks = [level for level in levels if "practi" in f"{name} {level}".lower()]
        if plain_name(name) in ("list", "trial") and {"1", "2"} & {*levels}:
            marks = [level for level in levels if not level.lstrip("0").isdecimal()]
        if marks and len(levels) > 1:
            found.append(f"{name} {' or '.join(marks[:3])}" if marks != levels else name)
    return {"kept, though perhaps practice": ", ".join(found)} if found else {}


def _refuse_duplicates(inputs: list[Any]) -> None:
    paths = [os.path.realpath(each) for each in inputs if isinstance(each, str | os.PathLike)]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is given twice; give each file once")


def _refuse_two_spellings(readings: list[Reading]) -> None:
    """Refuse a subject whose label is spelt differently in different files."""
    own = [
        {normalize("NFC", str(label)) for label in each.data.lists.subjects[0]}
        for each in readings
        if len(readings) > 1
    ]
    refuse_two_spellings(sorted(set().union(*own)), lambda like: any(o >= {*like} for o in own))


def _why_unnumbered(readings: list[Reading], joined: RecallData) -> str:
    """Why the joined data have no usable word-pool numbers, or "" if they have them."""
    start = 0
    for data, _, why in readings:
        if why:
            return why
        if len(readings) > 1 and joined.presented is not None:
            rows = joined.presented[start : start + len(data), : data.lists.width]
            if (rows != data.presented).any():
                return NO_NUMBERS
        start += len(data)
    return ""


def _recall_period(period: Any) -> float | str | None:
    if isinstance(period, str):
        if period.casefold() in (KEEP, NONE):
            return KEEP if period.casefold() == KEEP else None
        with suppress(ValueError):
            period = float(period)
    return typed_recall_period(period)


def _pairs(option: str, given: Any, example: str) -> dict[str, str] | None:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} must be a dict such as {{{example}}}")
    return {str(kind): str(name) for kind, name in (given or {}).items()} or None
