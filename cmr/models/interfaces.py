"""What a model hands to a fit: itself, bound to lists to simulate or to recalls to score."""

from collections.abc import Iterator
from typing import Protocol

from cmr.data.arrays import Array
from cmr.data.responses import Responses


class Simulator(Protocol):
    """A model bound to some lists. A candidate is a row of values like `Model.vector`."""

    @property
    def candidates_per_call(self) -> int:
        """How many candidates it is best to simulate together."""

    def blocks(self, repeats: int, size: int) -> Iterator[range]:
        """Every row, in ranges of about `size` that are cut where it wastes no work."""

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> Responses:
        """Each candidate's responses, with times if `timed`. Row r simulates list r // repeats."""


class Scorer(Protocol):
    """A model bound to observed recalls."""

    @property
    def n_events(self) -> int:
        """The recalls and stops that are scored."""

    @property
    def skipped(self) -> dict[str, int]:
        """How many responses of each kind are not."""

    def log_likelihoods(self, candidates: Array, threads: int) -> Array:
        """(candidates, lists)."""
