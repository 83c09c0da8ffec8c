"""Add up simulated responses, a chunk at a time, for all the measures of a loss at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cmr.analysis.counting import cell_means, count, kernel_for
from cmr.analysis.tally import Tally
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.data.responses import Responses
from cmr.errors import InputError
from cmr.models.kernel_lists import similarity_blocks


@dataclass
class Counts:
    """What has been added so far."""

    sums: Array
    """(candidates, size): the hits and chances of every counter, perhaps for each repeat."""
    repeats: int
    """Simulations of each list."""
    chunks: list[Responses] = field(default_factory=list)
    """The responses themselves, kept only for a user's function."""


class JointTally:
    """Counts several measures of the same lists in one walk through the responses. Picklable."""

    def __init__(self, parts: Sequence[Tally]) -> None:
        self.parts, self.lists = list(parts), parts[0].lists
        counters = {name: each for part in parts for name, each in part.counters.items()}
        for name, each in counters.items():
            if each["count"].startswith("similarity_"):
                counters[name] = each | {"blocks": similarity_blocks(self.lists)}
        self._kernel = kernel_for(self.lists, list(counters.values()))
        self._columns, start = {}, 0
        for name, each in counters.items():
            _, n_series, n_points = each["shape"]
            self._columns[name] = slice(start, start + n_series * n_points)
            start += n_series * n_points

    def __reduce__(self) -> tuple[type, tuple[list[Tally]]]:
        return JointTally, (self.parts,)

    @property
    def size(self) -> int:
        """The number of counts per candidate, or per repeat if repeats are counted separately."""
        return self._kernel.size

    def zeros(self, n_candidates: int, repeats: int, apart: bool = False) -> Counts:
        """Empty counts for this many candidates, which each simulate every list `repeats` times.

        A subject's repeats are pooled, unless `apart` counts each as a subject of its own.
        """
        return Counts(np.zeros((n_candidates, self.size * (repeats if apart else 1))), repeats)

    def add(self, counts: Counts, responses: Responses, first_row: int, threads: int = 1) -> None:
        """Add responses to `counts`, in row order. Chunks and threads do not affect the result.

        Row r answers list ``(first_row + r) // counts.repeats``.
        """
        for part in self.parts:
            part.check(responses)
        shape, repeats = responses.recalls.shape, counts.repeats
        # The kernel does not check its bounds.
        if (
            len(shape) != 3
            or counts.sums.shape not in ((shape[0], self.size), (shape[0], self.size * repeats))
            or any(each is not None and each.shape != shape for each in responses)
            or repeats < 1
            or not 0 <= first_row <= len(self.lists) * repeats - shape[1]
        ):
            raise InputError(
                f"responses of shape {shape} from row {first_row} do not fit these "
                f"counts, of {len(self.lists)} lists and {repeats} repeats"
            )
        if any(part.keeps_responses for part in self.parts):
            counts.chunks.append(Responses._make(a if a is None else a.copy() for a in responses))
        if self._columns:
            count(self._kernel, counts.sums, responses, first_row, repeats, threads)

    def means(self, counts: Counts) -> Array:
        """(candidates, cells): each measure's ``np.ravel(curve.mean)``, end to end."""
        means = cell_means(self._kernel, counts.sums)
        counted = {name: means[:, columns] for name, columns in self._columns.items()}
        simulated = []
        if counts.chunks:
            arrays = zip(*counts.chunks, strict=True)
            whole = Responses._make(a[0] if a[0] is None else np.hstack(a) for a in arrays)
            for candidate in range(len(means)):
                recalls, times, *others = whole.at(candidate)
                data = RecallData.from_checked(self.lists, recalls, times, counts.repeats, *others)
                simulated.append(data)
        return np.hstack([part.cells(counted, simulated) for part in self.parts])
