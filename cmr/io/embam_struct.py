"""One EMBAM struct: matrices of lists by events, with positions and pool numbers from 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cmr.data import INTRUSION, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import items
from cmr.io.checks import refuse_cell, refuse_gaps, whole_matrix, widened
from cmr.io.clocks import refuse_other_clocks
from cmr.io.contents import Contents, field_name, find_name, per_list_if_constant, plain_name

Struct = Mapping[str, Any]

_REPEAT = -2
_CODES = "give serial positions from 1, with 0 to pad, -1 for an intrusion and -2 for a repeat"
_NOT_FIELDS = {
    *("recalls", "recitemnos", "recitems", "times", "intrusions", "subject", "listlength"),
    *("presitemnos", "presitems", "item", "itemno", "serialpos"),
}


class StructReader:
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
        stated = self.get("list_length") if list_length is None else list_length
        lengths = items.list_lengths(stated, numbers, self.count)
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
        found, numbers = (as_wide(values, recalls.shape[1], 0) for values in (found, numbers))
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
        times = as_wide(times, recalls.shape[1], np.nan)
        wrong = ((times < 0) | np.isinf(times)) & (recalls != 0)
        refuse_cell("times", times, wrong, "give ms since recall began, or NaN where unknown")
        refuse_other_clocks("times", times, recalls != 0, "remove the field")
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
            if values.dtype.kind not in "biufOU" or not 1 <= values.ndim <= 2:
                continue
            matrix = np.atleast_2d(values)
            # Where there are as many recalls as items, only its name ties a matrix to study.
            of_study = name not in self.struct or name.startswith(("pres", "condition"))
            of_study |= matrix.shape[1] == width != responses
            if values.size == self.count and self.count in values.shape:
                fields[field_name(name)] = values.ravel()
            elif of_study and matrix[:, :width].shape == studied.shape:
                fields[field_name(name)] = per_list_if_constant(matrix[:, :width], studied)
        return fields


def as_wide(values: Array, width: int, padding: Any) -> Array:
    extra = max(0, width - values.shape[1])
    return np.pad(values[:, :width], ((0, 0), (0, extra)), constant_values=padding)
