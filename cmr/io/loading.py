"""`load`: choose a reader, and apply the options."""

import os
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from cmr.data import RecallData
from cmr.data.list_checks import check_recall_period
from cmr.errors import InputError, whole_number
from cmr.io import formats, polyn
from cmr.io.checks import reading
from cmr.io.contents import assemble
from cmr.io.options import KEEP, NONE, Options
from cmr.io.similarity import with_similarity
from cmr.limits import MAX_LIST_LENGTH


def load(
    data: Any,
    *,
    format: str | None = None,
    group: str | None = None,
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
    """Read free-recall data.

    Parameters
    ----------
    data : str, path, DataFrame, dict or RecallData
        ``"polyn2009"``, which is downloaded once; a file in one of the formats; a folder of BIDS
        events; a long table in psifr's layout; or a dict of `RecallData`'s arguments, of jaxcmr's
        or EMBAM's arrays, or as the course notebook makes it.
    format : {"embam", "psifr", "jaxcmr", "murdock", "cmr2", "bids", "course"}, optional
        By default the file's name, or the keys or columns, decide.
    group : str, optional
        The struct of a .mat file (with commas between several), or the sheet of a workbook.
    source : str, optional
        The column or field that holds each item's source. By default it is the one called
        ``source``, ``pres_task`` or ``task``, if there is one. ``"none"`` gives no sources.
    times : str, optional
        A table's column of recall times in ms, if it is not ``time_ms`` or ``rectime``.
    similarity : path, DataFrame or (pool, pool), optional
        A matrix in a .mat or .npy file, or a table with words along both edges. It is matched by
        word if it and the data both have words, and otherwise by word-pool number.
    vectors : path, DataFrame, dict or (pool, dimensions), optional
        Word vectors, whose cosines become the similarities.
    words : path or (pool,), optional
        The word pool in order, one word a line, for data or a matrix with numbers but no words.
    recall_period : float or None, optional
        Milliseconds allowed for recall. By default, what the data state; None removes the limit.
    list_length : int, optional
        For Murdock text whose name does not give it, and structs that do not state it.
    recalls, subjects : path, optional
        The companions of a CMR2 study file, if they are not named ``*_recs.txt`` and
        ``*_subject_ids.txt`` after its ``*_data.txt``. Murdock text can take `subjects` too.
    drop_repeated_words : bool, default False
        Leave out the lists that study a word twice, instead of refusing the data.

    Returns
    -------
    RecallData

    Examples
    --------
    >>> load({"recalls": [[3, 1], [2, 0]], "list_length": 3}, recall_period=30_000).recall_period
    30000.0
    """
    for name, value in {"format": format, "group": group, "source": source, "times": times}.items():
        if not isinstance(value, str | None):
            raise InputError(f"{name} must be a name, not a {type(value).__name__}")
    options = Options(
        group=group,
        source=source,
        times=times,
        similarity=similarity,
        vectors=vectors,
        words=words,
        recall_period=_recall_period(recall_period),
        list_length=_list_length(list_length),
        recalls=recalls,
        subjects=subjects,
        drop_repeated_words=drop_repeated_words,
    )
    if isinstance(data, str) and data.casefold() == polyn.NAME:
        data, stimuli = polyn.files()
        if similarity is None and vectors is None:
            options = replace(options, similarity=stimuli)
        elif words is None:
            options = replace(options, words=stimuli)
        if options.recall_period == KEEP:
            options = replace(options, recall_period=polyn.RECALL_PERIOD)
    if isinstance(data, RecallData) and format is None and _asks_nothing(options):
        return data

    is_path = isinstance(data, str | os.PathLike)
    if is_path and not str(data):
        raise InputError("the name of the data is empty; give a file, or polyn2009")
    with reading(data, or_folder=True) if is_path else nullcontext(data) as given:
        contents = formats.read(given, format and format.casefold(), options)
        loaded = assemble(contents, options)
    return with_similarity(loaded, options, numbered=contents.numbering == "pool")


def _recall_period(period: Any) -> float | str | None:
    if not isinstance(period, str):
        return check_recall_period(period)
    if period.casefold() in (KEEP, NONE):
        return KEEP if period.casefold() == KEEP else None
    with suppress(ValueError):
        period = float(period)
    return check_recall_period(period)


def _list_length(length: Any) -> int | None:
    if isinstance(length, str) and length.isdecimal():
        length = int(length)
    return None if length is None else whole_number("list_length", length, 1, MAX_LIST_LENGTH)


def _asks_nothing(options: Options) -> bool:
    given = {name for name, value in vars(options).items() if value is not None}
    return options.recall_period == KEEP and given <= {"recall_period", "drop_repeated_words"}
