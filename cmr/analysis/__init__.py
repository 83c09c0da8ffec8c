"""The measures of free recall, counted by the same code for observed and simulated data."""

from cmr.analysis import clustering, positions, sources, timing
from cmr.analysis.clustering import *  # noqa: F403
from cmr.analysis.core import Curve, Measure, measure
from cmr.analysis.positions import *  # noqa: F403
from cmr.analysis.sources import *  # noqa: F403
from cmr.analysis.summary import summarize, valid_recalls
from cmr.analysis.tally import Tally as Tally
from cmr.analysis.timing import *  # noqa: F403

MEASURES = (*positions.__all__, *clustering.__all__, *sources.__all__, *timing.__all__)
"""The names of the built-in measures."""

DEFAULT_MEASURES = tuple(
    map(measure, ("spc", "pfr", "lag_crp", "temporal_factor", "source_factor"))
)
"""The five measures of ``loss="curves"``."""

__all__ = ["DEFAULT_MEASURES", "MEASURES", "Curve", "Measure", "measure", "summarize"]
__all__ += ["valid_recalls", *MEASURES]
