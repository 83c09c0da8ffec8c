from cmr._threads import CancelCheck
from cmr.data.arrays import Array
from cmr.models.kernel_lists import View

def simulate(
    candidates: Array,
    given: View,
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
    candidates: Array,
    supports: Array,
    recalled: Array,
    rows: Array,
    key: int,
    winners: Array,
    steps: Array,
    checkpoint: CancelCheck,
) -> None: ...
def replay(candidates: Array, supports: Array, recalled: Array, draws: Array) -> Array: ...
