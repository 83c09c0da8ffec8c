"""The measures of free recall, counted by the same code for observed and simulated data."""

from cmr.analysis.curve import Curve
from cmr.analysis.description import DEFAULT_MEASURES, MEASURES, Measure, measure
from cmr.analysis.functions import (
    category_spc,
    first_recall_time,
    irt,
    lag_crp,
    lag_crp_by_output,
    pfr,
    pnr,
    recall_count,
    semantic_crp,
    semantic_factor,
    source_baseline,
    source_factor,
    spc,
    stop_probability,
    temporal_factor,
    train_crp,
    train_spc,
)
from cmr.analysis.summary import Summary, summarize, valid_recalls
from cmr.analysis.tally import Tally

__all__ = [
    "DEFAULT_MEASURES",
    "MEASURES",
    "Curve",
    "Measure",
    "Summary",
    "Tally",
    "category_spc",
    "first_recall_time",
    "irt",
    "lag_crp",
    "lag_crp_by_output",
    "measure",
    "pfr",
    "pnr",
    "recall_count",
    "semantic_crp",
    "semantic_factor",
    "source_baseline",
    "source_factor",
    "spc",
    "stop_probability",
    "summarize",
    "temporal_factor",
    "train_crp",
    "train_spc",
    "valid_recalls",
]
