"""The measures of free recall, counted by the same code for observed and simulated data."""

from cmr.analysis import clustering, intrusions, positions, sources, timing
from cmr.analysis.clustering import *  # noqa: F403
from cmr.analysis.core import Curve, Measure, measure
from cmr.analysis.intrusions import *  # noqa: F403
from cmr.analysis.joint import JointTally as JointTally
from cmr.analysis.positions import *  # noqa: F403
from cmr.analysis.sources import *  # noqa: F403
from cmr.analysis.summary import summarize, valid_recalls
from cmr.analysis.tally import Tally as Tally
from cmr.analysis.timing import *  # noqa: F403

MEASURES = (
    *positions.__all__,
    *clustering.__all__,
    *sources.__all__,
    *timing.__all__,
    *intrusions.__all__,
)
"""The names of the built-in measures."""

DEFAULT_MEASURES = tuple(
    map(measure, ("spc", "pfr", "lag_crp", "temporal_factor", "source_factor"))
)
"""The five measures of ``loss="curves"``."""

POLYN2009 = tuple(
    map(
        measure,
        (
            "train_spc[relabel=true]",
            "train_spc",
            "train_crp[relabel=true]",
            "train_crp",
            "source_baseline",
            "source_factor",
            "source_baseline[remote=true]",
            "source_factor[remote=true]",
            "train_spc - train_spc[relabel=true]",
            "train_crp - train_crp[relabel=true]",
            "binned_lag_crp[from_position=5,to_position=19]",
            "pnr[from_position=22,mixed_sources=false]",
            "first_recall_time[mixed_sources=false]",
            "irt[max_output=10,mixed_sources=false]",
        ),
    )
)
"""The measures whose cells are the 93 statistics that Polyn, Norman and Kahana (2009) fitted."""

__all__ = ["DEFAULT_MEASURES", "MEASURES", "POLYN2009", "Curve", "Measure", "measure", "summarize"]
__all__ += ["valid_recalls", *MEASURES]
