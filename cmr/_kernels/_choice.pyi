from cmr._threads import CancelCheck
from cmr.data.arrays import Array
from cmr.models.kernel_lists import View

IMPOSSIBLE: float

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
def log_likelihood(
    candidates: Array,
    given: View,
    n_items: int,
    rows: Array,
    recalls: Array,
    n_recalls: Array,
    scores: Array,
    checkpoint: CancelCheck,
) -> None: ...

class Scorer:
    def __init__(
        self,
        candidates: Array,
        given: View,
        n_items: int,
        recalls: Array,
        n_recalls: Array,
        single: bool,
        capacity: int,
        n_groups: int = 1,
    ) -> None: ...
    def set_groups(self, rows: Array, starts: Array) -> None: ...
    def score_groups(self, candidates: Array, scores: Array) -> None: ...

def in_order_of_recalls(recalls: Array) -> Array: ...
def scorable(
    responses: Array,
    list_length: Array,
    allow_repeats: bool,
    recalls: Array,
    n_recalls: Array,
) -> None: ...
