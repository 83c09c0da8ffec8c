from collections.abc import Sequence

from cmr._threads import CancelCheck
from cmr.data.arrays import Array

PARAMETER_NAMES: tuple[str, ...]
ITEM_PARAMETER_NAMES: tuple[str, ...]
N_LANES: int

def simulate(
    given: object,
    similarity: Array | None,
    sources: Sequence[Array] | None,
    values: Sequence[Array],
    jobs: Array,
    n_lanes: int,
    shared: bool,
    first_rows: Array,
    repeats: int,
    key: int,
    responses: Sequence[Array | None],
    checkpoint: CancelCheck,
) -> None: ...

class Follower:
    def __init__(
        self, given: object, session: int, similarity: Array | None, sources: Sequence[Array] | None
    ) -> None: ...
    def study(self, values: Array, items: Array) -> None: ...
    def before_race(self) -> tuple[Array, Array, Array, list[float]]: ...
    def retrieve(self, word: int, steps: int) -> tuple[float, bool, float]: ...
    def time_out(self) -> None: ...
    @property
    def context_length(self) -> float: ...

def replay(
    values: Array, support: Array, thresholds: Array, draws: Array, max_steps: int, shared: bool
) -> tuple[int, Array, int]: ...
