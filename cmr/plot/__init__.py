"""Plots of the measures. Each takes and returns matplotlib axes."""

from cmr.plot import studies
from cmr.plot.curves import curve, overview
from cmr.plot.curves import plotter as _plotter
from cmr.plot.teaching import context, m_cf, m_fc, race

spc = _plotter("spc")
pfr = _plotter("pfr")
lag_crp = _plotter("lag_crp")
temporal_factor = _plotter("temporal_factor")
source_factor = _plotter("source_factor")
source_baseline = _plotter("source_baseline")
category_spc = _plotter("category_spc")
pnr = _plotter("pnr")
lag_crp_by_output = _plotter("lag_crp_by_output")
semantic_factor = _plotter("semantic_factor")
semantic_crp = _plotter("semantic_crp")
train_spc = _plotter("train_spc")
train_crp = _plotter("train_crp")
first_recall_time = _plotter("first_recall_time")
irt = _plotter("irt")
stop_probability = _plotter("stop_probability")
recall_count = _plotter("recall_count")

__all__ = [
    "category_spc",
    "context",
    "curve",
    "first_recall_time",
    "irt",
    "lag_crp",
    "lag_crp_by_output",
    "m_cf",
    "m_fc",
    "overview",
    "pfr",
    "pnr",
    "race",
    "recall_count",
    "semantic_crp",
    "semantic_factor",
    "source_baseline",
    "source_factor",
    "spc",
    "stop_probability",
    "studies",
    "temporal_factor",
    "train_crp",
    "train_spc",
]
