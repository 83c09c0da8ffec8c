"""CMR2's text: matrices of studied and recalled word-pool numbers, and a file of subjects."""

from pathlib import Path
from typing import Any

import numpy as np

from cmr.errors import InputError
from cmr.io.checks import reading
from cmr.io.names import spelled
from cmr.io.number_rows import NumberRows, read_numbers, read_subjects
from cmr.io.pools import from_numbers
from cmr.io.position_codes import with_zero_intrusions
from cmr.io.reading import Reading

_INTRUSION_CODES = (-1, -99)


def read(path: Path, recalls: Any = None, subjects: Any = None) -> Reading:
    recall_file = recalls or _companion(path, "recs")
    if recall_file is None:
        raise InputError(
            "rows of word-pool numbers need two files: load the studied items, with "
            f"{spelled('recalls', 'FILE')}; or if these are serial positions, give "
            f"{spelled('list_length', 'N')}"
        )
    studied = _pool_numbers(path)
    studied.refuse(studied.values < 0, "give the studied words' pool numbers, from 1")
    studied.refuse_gaps()
    with reading(recall_file) as recall_path:
        recalled = _pool_numbers(recall_path)
        numbers = recalled.values
        wrong = (numbers < 0) & ~np.isin(numbers, _INTRUSION_CODES)
        recalled.refuse(wrong, "give pool numbers from 1, or -1 or -99 for an intrusion")
        recalled.refuse_gaps()
        data = from_numbers(studied.values - 1, numbers - 1, numbers != 0)
        if (data.recalls < 0).sum() > max(10, (data.recalls > 0).sum()):
            raise InputError(
                f"most of these recalls are not on the same line of {path.name}; check that the "
                "files belong together, and that both hold word-pool numbers"
            )
    subject_file = subjects or _companion(path, "subject_ids")
    if subject_file is not None:
        data = data.replace(subject=read_subjects(subject_file, len(data)))
    return Reading(data)


def _pool_numbers(path: Path) -> NumberRows:
    rows = read_numbers(path)
    if labels := [*filter(None, rows.labels)]:
        raise InputError(f"its column {labels[0]} is not one of the items; remove it")
    return rows._replace(values=np.nan_to_num(with_zero_intrusions("it", rows.values)).astype(int))


def _companion(path: Path, ending: str) -> Path | None:
    """K02_recs.txt beside K02_data.txt, if it is there."""
    companion = path.with_stem(path.stem.removesuffix("data") + ending)
    return companion if path.stem.endswith("_data") and companion.exists() else None
