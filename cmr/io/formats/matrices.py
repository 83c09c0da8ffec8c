"""Build data from matrices with a row per list. `RecallData` checks them against each other."""

from collections.abc import Mapping
from statistics import mode
from typing import Any

import numpy as np

from cmr.data import INTRUSION, Account, RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.io import names
from cmr.io.checks import LARGEST_NUMBER
from cmr.io.words import pools


def build(
    recalls: Array,
    labels: Mapping[str, Any],
    account: Account,
    columns: Mapping[str, str] | None = None,
    **parts: Any,
) -> RecallData:
    """Build data from serial positions. `labels` holds the subject and the fields."""
    fields = {names.field_name(key): arrays.copied(key, values) for key, values in labels.items()}
    flat = {key: v[:, 0] if v.shape[1:] == (1,) else v for key, v in fields.items()}
    name = names.subject_among(flat, columns)
    account.parts["subject"] = name or names.NONE
    subject = fields.pop(name) if name else None
    if "subject" in fields:  # The user named another column, or none.
        fields["other_subject"] = fields.pop("subject")
    fields = {key: widened(values) for key, values in fields.items()}
    data = RecallData(recalls, subject=subject, fields=fields, **parts)
    names.refuse_two_spellings(data.lists.subjects[0].tolist())
    return data.carrying(account)


def from_numbers(
    presented: Array, recalled: Array, responded: Array, *rest: Any, **parts: Any
) -> RecallData:
    """Like `build`, from word-pool rows that count from 0.

    A negative response is an unknown word.
    """
    recalls = pools.positions_of(recalled, responded, presented)
    recalled = np.where(responded, np.maximum(recalled, -1), -1)
    if parts.get("words") is not None:
        parts["words"], recalled = pools.moved_past(parts["words"], recalled, len(parts["words"]))
    return build(recalls, *rest, presented=presented, recalled=recalled, **parts)


def whole(name: str, values: Any, low: int, meaning: str, padding: int = 0) -> Array:
    """A matrix of whole numbers from `low`, as int32, with `padding` for NaN."""
    array = np.nan_to_num(arrays.numbers(name, arrays.matrix(name, values, padding)), nan=padding)
    return arrays.integers(name, array, low, LARGEST_NUMBER, np.int32, meaning)


def widened(values: Array) -> Array:
    """Convert integers to int64. MATLAB stores small integers as uint8, in which 0 - 1 is 255."""
    return values.astype(np.int64) if values.dtype.kind in "iu" and values.itemsize < 8 else values


def per_list_if_constant(values: Array, studied: Array) -> Array:
    """A per-item field as one value per list, if it never changes within a list."""
    first = values[:, :1]
    same = (values == first) | ((values != values) & (first != first))
    return values[:, 0] if (same | ~studied).all() else values


def _before(marked: Array) -> Array:
    """A mask of the cells that have a marked cell somewhere to their right."""
    return marked[:, ::-1].cumsum(axis=1)[:, ::-1] > marked


def with_zero_intrusions(name: str, values: Array, account: Account, length: Any = None) -> Array:
    """If NaN pads the matrix, recode 0 as -1, an intrusion.

    Pass the list length as `length` if the matrix holds serial positions.
    """
    zero, padded = values == 0, np.isnan(values)
    if not (zero.any() and padded.any()):
        return values
    inside = zero & _before(~zero & ~padded)
    # Zeros at the ends of rows could be a second padding: in runs, alone, or in every row.
    at_end = zero & ~inside
    could_pad = (at_end[:, 1:] & at_end[:, :-1]).any() or at_end.any(axis=1).all()
    could_pad |= not (zero & _before(padded))[:, 1:].any()
    if could_pad and 4 * inside.sum() < zero.sum():
        raise InputError(
            f"{name} holds both NaN (or short rows) and 0, so 0 could be padding or an intrusion; "
            "write -1 for each intrusion, and pad with one of the two"
        )
    if length is not None and not (values == np.reshape(length, (-1, 1))).any():
        raise InputError(
            f"{name} holds NaN and 0 but no list's last position, so 0 could be an intrusion, or "
            "positions could count from 0; count from 1, and write -1 for each intrusion"
        )
    account.add_codes("intrusion", [0])
    return np.where(zero, INTRUSION, values)


def with_zero_padding(name: str, values: Array, account: Account, length: Any = None) -> Array:
    """Recode padding as 0, whether it is NaN or a negative code such as -999."""
    values = with_zero_intrusions(name, values, account, length)
    blank = np.isnan(values) | (values == 0)
    if endings := values[(values < 0) & ~_before(~blank)].tolist():
        code = mode(endings)
        coded = values == code
        at_end = coded & ~_before(~coded & ~blank)
        runs = int((at_end.sum(axis=1) > 1).sum())
        is_padded = (blank[:, 1:] & ~blank[:, :1]).any()
        # Without other padding, -999 at the end of a row pads it, and so does a run of any code.
        fills_a_row = coded[:, -2:].all(axis=1).any()
        could_pad = not is_padded and (code <= -9 or (runs and len(values) > 1))
        if could_pad and (at_end == coded).all():
            blank |= coded
            account.add_codes("padding", [code])
        elif 2 * runs >= max(len(values), 3) or (code <= -9 and (could_pad or fills_a_row)):
            raise InputError(
                f"in {name}, {code:g} could be padding or an intrusion; write 0 to pad and -1 "
                "for an intrusion"
            )
    return np.where(blank, 0, values)


def usual_codes(name: str, values: Array, account: Account, length: Any) -> Array:
    """Recode a matrix with NaN or negative codes, so that 0 pads and -1 is an intrusion."""
    values = with_zero_padding(name, values, account, length)
    account.add_codes("intrusion", np.unique(values[values < INTRUSION]))
    return np.where((values < 0) & (values == np.floor(values)), INTRUSION, values)
