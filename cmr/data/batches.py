"""The responses of several simulations, as models give them and as measures take them."""

from typing import Any, NamedTuple

from cmr.data.arrays import Array


class Responses(NamedTuple):
    """The arrays of a `RecallData`, each C-contiguous and (candidates, rows, responses)."""

    recalls: Array
    times: Array | None
    recalled: Array | None = None
    rejected: Array | None = None

    def at(self, key: Any) -> "Responses":
        """Every array, indexed by `key`."""
        return Responses._make([None if each is None else each[key] for each in self])
