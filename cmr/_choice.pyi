from cmr._threads import CancelCheck
from cmr.data import StudyLists
from cmr.data.arrays import Array

IMPOSSIBLE: float

def simulate(
    parameters: Array,
    lists: StudyLists,
    n_items: int,
    rows: Array,
    first_row: int,
    repeats: int,
    key: int,
    recalls: Array,
    times: Array | None,
    checkpoint: CancelCheck,
) -> None: ...
def log_likelihood(
    parameters: Array,
    lists: StudyLists,
    n_items: int,
    rows: Array,
    repeats: int,
    recalls: Array,
    n_recalls: Array,
    scores: Array,
    checkpoint: CancelCheck,
) -> None: ...
def scorable(
    responses: Array, list_length: Array, allow_repeats: bool, recalls: Array, n_recalls: Array
) -> None: ...
