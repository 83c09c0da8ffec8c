"""Choose the field that holds each item's source."""

from cmr.data import RecallData, arrays
from cmr.errors import InputError, unknown
from cmr.io.names import NONE, find_name, spelled
from cmr.io.reading import Reading

_USUAL = ("pres_source", "pres_task", "task")


def with_source(reading: Reading, wanted: str | None) -> RecallData:
    """The data with the `wanted` field as their source, or else with the usual one."""
    data, fields = reading.data, dict(reading.data.fields)
    if wanted is None:
        name = next(filter(None, (find_name(name, fields) for name in _USUAL)), None)
        if name is None or data.source is not None or not reading.find_source:
            return data
    elif wanted.casefold() == NONE:
        fields.pop(_USUAL[0], None)
        return data.replace(source=None, fields=fields)
    elif wanted == "source" and data.source is not None:
        return data
    elif (name := find_name(wanted, fields) or find_name(f"pres_{wanted}", fields)) is None:
        raise unknown("source field", wanted, fields)
    labels = fields.pop(name) if wanted is None or name == _USUAL[0] else fields[name]
    if labels.ndim == 1:
        labels = labels[:, None].repeat(data.lists.width, axis=1)
    blank = arrays.missing(labels) & data.lists.studied
    if blank.any():
        row, column = divmod(int(blank.argmax()), blank.shape[1])
        number = (data.subject[: row + 1] == data.subject[row]).sum()
        raise InputError(
            f"list {number} of subject {data.subject[row]} has no {name} at position {column + 1}; "
            f"label every studied item, or give {spelled('source', NONE)}"
        )
    return data.replace(source=labels, fields=fields)
