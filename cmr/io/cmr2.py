"""CMR2's text: matrices of studied and recalled word-pool numbers, and a file of subjects."""

from pathlib import Path

from cmr.errors import InputError
from cmr.io.checks import reading
from cmr.io.contents import Contents
from cmr.io.items import positions_of
from cmr.io.options import Options, spelled
from cmr.io.text import number_rows, read_subjects

_INTRUSION_CODES = (-1, -99)


def read(path: Path, options: Options) -> Contents:
    recall_file = options.recalls or _companion(path, "recs")
    if recall_file is None:
        raise InputError(
            "rows of word-pool numbers need two files: load the studied items, with "
            f"{spelled('recalls', 'FILE')}; or if these are serial positions, give "
            f"{spelled('list_length', 'N')}"
        )
    studied = number_rows(path)
    studied.refuse(studied.values < 0, "give the studied words' pool numbers, from 1")
    studied.refuse_gaps()
    with reading(recall_file) as recall_path:
        recalled = number_rows(recall_path)
        numbers = recalled.values
        wrong = numbers < 0
        for code in _INTRUSION_CODES:
            wrong &= numbers != code
        recalled.refuse(wrong, "give pool numbers from 1, or -1 or -99 for an intrusion")
        recalled.refuse_gaps()
        recalls = positions_of(numbers - 1, numbers != 0, studied.values - 1)
        if (recalls < 0).sum() > max(10, (recalls > 0).sum()):
            raise InputError(
                f"most of these recalls are not on the same line of {path.name}; check that the "
                "files belong together, and that both hold word-pool numbers"
            )
    subject_file = options.subjects or _companion(path, "subject_ids")
    return Contents(
        recalls,
        presented=studied.values - 1,
        subject=None if subject_file is None else read_subjects(subject_file, len(recalls)),
        first_number=1,
        place=lambda row: f"line {studied.lines[row]}",
    )


def _companion(path: Path, ending: str) -> Path | None:
    """K02_recs.txt beside K02_data.txt, if it is there."""
    companion = path.with_stem(path.stem.removesuffix("data") + ending)
    return companion if path.stem.endswith("_data") and companion.exists() else None
