"""The network's state through one list, laid out for reading."""

from dataclasses import dataclass

import numpy as np

from cmr import _trace
from cmr._context import PARAMETER_NAMES
from cmr.data import StudyLists
from cmr.data.arrays import Array


@dataclass(frozen=True, eq=False)
class Trace:
    """One list's study and recall.

    Context units come in the order of `units`: the items by serial position, the start unit,
    the placeholders as they appeared, and then the list's sources as they appeared.
    """

    recalls: Array
    """(recalls,) the serial positions that were reinstated."""
    support: Array
    """(recalls + 1, items), after study and then after each recall. Not yet clipped at 0."""
    context: Array
    """(recalls + 1, units), in step with `support`."""
    study_context: Array
    """(items, units), after each item was studied."""
    m_fc: Array
    """(units, features). Features are the items, the start unit's (the dummy), and the sources."""
    m_cf: Array
    """(items, units): ``support == context @ m_cf.T``."""
    units: tuple[str, ...]
    n_sources: int

    @property
    def item_context(self) -> Array:
        """The part of `context` on the studied items' own units."""
        return self.context[:, : len(self.m_cf)]

    @property
    def temporal_context(self) -> Array:
        return self.context[:, : -self.n_sources]

    @property
    def source_context(self) -> Array:
        return self.context[:, -self.n_sources :]


def trace_list(parameters: Array, lists: StudyLists, recalls: Array) -> Trace:
    """Trace the only list of `lists`."""
    state = _trace.trace(parameters, lists, 0, recalls)
    n_items, n_units = state["m_cf"].shape
    first_of_source = np.unique(state["source"], return_index=True)[1]
    n_sources = len(first_of_source)
    order = np.r_[state["item_unit"], np.setdiff1d(np.arange(n_units), state["item_unit"])]

    gamma = parameters[PARAMETER_NAMES.index("learning_rate")]
    m_fc = np.vstack([gamma * state["learned"], np.roll(state["shared"], 1, axis=0)]).T[order]
    own_unit = np.r_[: n_items + 1, n_units - n_sources : n_units]
    m_fc[own_unit, np.arange(len(own_unit))] += 1 - gamma

    sources = [0] if lists.source is None else lists.source[0, first_of_source]
    return Trace(
        recalls=recalls,
        support=state["support"],
        context=state["context"][:, order],
        study_context=state["study_context"][:, order],
        m_fc=m_fc,
        m_cf=state["m_cf"][:, order],
        units=(
            *(f"item {position + 1}" for position in range(n_items)),
            "start",
            *(f"placeholder {k + 1}" for k in range(n_units - n_items - 1 - n_sources)),
            *(f"source {label}" for label in sources),
        ),
        n_sources=n_sources,
    )
