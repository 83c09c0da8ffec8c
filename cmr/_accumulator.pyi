from cmr._threads import Checkpoint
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
    checkpoint: Checkpoint,
) -> None: ...
def accumulate(
    parameters: Array,
    supports: Array,
    recalled: Array,
    rows: Array,
    key: int,
    winners: Array,
    steps: Array,
    checkpoint: Checkpoint,
) -> None: ...
def replay(parameters: Array, supports: Array, recalled: Array, draws: Array) -> Array: ...
