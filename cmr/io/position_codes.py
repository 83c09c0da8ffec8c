"""Tell padding from intrusions in matrices of serial positions that follow no one format."""

import numpy as np

from cmr.data import INTRUSION
from cmr.data.arrays import Array
from cmr.errors import InputError


def _before(marked: Array) -> Array:
    """The cells that have a marked one to their right."""
    return marked[:, ::-1].cumsum(axis=1)[:, ::-1] > marked


def with_zero_intrusions(name: str, values: Array) -> Array:
    """The matrix with -1 for 0, if NaN pads it and 0 stands among the responses."""
    zero, padded = values == 0, np.isnan(values)
    if not (zero.any() and padded.any()):
        return values
    inside = int((zero & _before(~zero & ~padded)).sum())
    if 4 * inside >= zero.sum():
        return np.where(zero, INTRUSION, values)
    if inside or not (zero[:, 1:] & zero[:, :-1]).any():
        raise InputError(
            f"{name} holds both NaN and 0, so 0 could be padding or an intrusion; write -1 for "
            "each intrusion, and pad with one of the two"
        )
    return values


def usual_codes(name: str, values: Array) -> Array:
    """Floats with NaN and negative codes such as -999, as 0 to pad and -1 for an intrusion."""
    values = with_zero_intrusions(name, values)
    negative, blank = values < 0, np.isnan(values) | (values == 0)
    lowest = values == np.min(values, initial=-1, where=negative)
    if lowest.any():
        code = values[lowest][0]
        at_end = lowest & ~_before(~lowest & ~blank)
        runs = int((at_end.sum(axis=1) > 1).sum())
        is_padded = (blank[:, 1:] & ~blank[:, :1]).any()
        # Without other padding, -999 at the end of a row pads it, and so does a run of any code.
        could_pad = not is_padded and at_end.any() and (code <= -9 or (runs and len(values) > 1))
        if could_pad and (at_end == lowest).all():
            blank |= lowest
        elif (could_pad and code <= -9) or 2 * runs >= max(len(values), 3):
            raise InputError(
                f"in {name}, {code:g} could be padding or an intrusion; write 0 to pad and -1 "
                "for an intrusion"
            )
    return np.where(blank, 0, np.where(negative & (values == np.floor(values)), INTRUSION, values))
