from cmr._threads import CancelCheck
from cmr.data import StudyLists
from cmr.data.arrays import Array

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
def accumulate(
    parameters: Array,
    supports: Array,
    recalled: Array,
    rows: Array,
    key: int,
    winners: Array,
    steps: Array,
    checkpoint: CancelCheck,
) -> None: ...
def replay(parameters: Array, supports: Array, recalled: Array, draws: Array) -> Array: ...
