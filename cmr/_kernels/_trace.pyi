from cmr.data.arrays import Array
from cmr.models.kernel_lists import View

def trace(candidate: Array, given: View, recalls: Array, key: int) -> dict[str, Array]: ...
