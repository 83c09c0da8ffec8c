"""The network's state through one list, laid out for reading."""

from dataclasses import dataclass

from cmr._kernels import _trace
from cmr.data.arrays import Array
from cmr.models.kernel_lists import KernelLists
from cmr.seeds import seed_key


@dataclass(frozen=True, eq=False)
class Trace:
    """One list's study and recall.

    Context units come in the order of `units`: the items by serial position, the start unit,
    the placeholders as they appeared, and then the list's sources as they appeared. A word that
    is studied again keeps the unit, feature and support of its first position, and those of its
    later positions stay at 0.

    Attributes
    ----------
    recalls : (recalls,) int
        The serial positions that were reinstated.
    support : (recalls + 1, items) float
        After study and then after each recall. Not yet clipped at 0.
    context : (recalls + 1, units) float
        In step with `support`.
    study_context : (items, units) float
        After each item was studied.
    m_fc : (units, features) float
        Features are the items, the start unit's (the dummy), and the sources.
    m_cf : (items, units) float
        ``support == context @ m_cf.T``.
    units : tuple of str
        The name of each context unit.
    n_sources : int
        How many of the units, at the end, are sources.
    """

    recalls: Array
    support: Array
    context: Array
    study_context: Array
    m_fc: Array
    m_cf: Array
    units: tuple[str, ...]
    n_sources: int

    @property
    def item_context(self) -> Array:
        """The part of `context` on the studied items' own units."""
        return self.context[:, : len(self.m_cf)]

    @property
    def temporal_context(self) -> Array:
        """The part of `context` on all units but the sources."""
        return self.context[:, : -self.n_sources]

    @property
    def source_context(self) -> Array:
        """The part of `context` on the source units."""
        return self.context[:, -self.n_sources :]


def trace_list(bound: KernelLists, vector: Array, recalls: Array) -> Trace:
    """Trace the only list of `bound`, with the private associations of seed 0."""
    lists, candidate = bound.lists, bound.candidates(vector[None])
    n_items = lists.width
    state = _trace.trace(candidate[0], bound.view(candidate, n_items), recalls, seed_key(0))
    sources = [0] if lists.source is None else list(dict.fromkeys(lists.source[0].tolist()))
    n_placeholders = len(state["m_fc"]) - n_items - 1 - len(sources)
    units = (
        *(f"item {position + 1}" for position in range(n_items)),
        "start",
        *(f"placeholder {k + 1}" for k in range(n_placeholders)),
        *(f"source {label}" for label in sources),
    )
    return Trace(recalls=recalls, **state, units=units, n_sources=len(sources))
