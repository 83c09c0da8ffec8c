"""One declaration per measure, which drives options, labels, plots and fitting."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cmr.analysis import options, plans
from cmr.analysis.options import Check


@dataclass(frozen=True)
class Definition:
    plan: Callable[..., plans.Plan]
    title: str
    ylabel: str
    xlabel: str | None = None
    series_label: str | None = None
    unit: str | None = None
    """None for a proportion."""
    chance: float | None = None
    options: Mapping[str, tuple[Any, Check]] = field(default_factory=dict)
    """Each option's default and its check."""


_POSITION = "Serial position"
_RECALL = "Recall probability"
_CRP = "Conditional probability"
_SAME_SOURCE = "Same-source transitions"
_MAX_LAG = {"max_lag": (5, options.position)}
_RELABEL = {"relabel": (False, options.flag)}

_DEFINITIONS = (
    Definition(plans.spc, "Serial position curve", _RECALL, _POSITION),
    Definition(plans.pfr, "First recall", "Probability of first recall", _POSITION),
    Definition(plans.lag_crp, "Lag-CRP", _CRP, "Lag", options=_MAX_LAG),
    Definition(plans.temporal_factor, "Temporal clustering", "Temporal factor", chance=0.5),
    Definition(plans.source_factor, "Source clustering", _SAME_SOURCE),
    Definition(plans.source_baseline, "Relabelled source clustering", _SAME_SOURCE),
    Definition(
        plans.category_spc,
        "Serial position curve by category",
        _RECALL,
        _POSITION,
        "Category",
        options={"field": ("condition", options.text), "categories": ((1, 2), options.categories)},
    ),
    Definition(
        plans.pnr,
        "Nth recall",
        "Probability of nth recall",
        _POSITION,
        "Output",
        options={"max_output": (3, options.position)},
    ),
    Definition(
        plans.lag_crp_by_output,
        "Lag-CRP by output position",
        _CRP,
        "Lag",
        "Output",
        options={**_MAX_LAG, "outputs": ((1, 4), options.rising_positions)},
    ),
    Definition(plans.semantic_factor, "Semantic clustering", "Semantic factor", chance=0.5),
    Definition(
        plans.semantic_crp,
        "Semantic CRP",
        _CRP,
        "Similarity",
        options={"edges": (None, options.bin_edges)},
    ),
    Definition(plans.train_spc, "Recall by train", _RECALL, "Train", options=_RELABEL),
    Definition(
        plans.train_crp, "Train lag-CRP", _CRP, "Train lag", options={**_MAX_LAG, **_RELABEL}
    ),
    Definition(plans.first_recall_time, "Time to first recall", "Time (ms)", unit="ms"),
    Definition(
        plans.irt,
        "Inter-response times",
        "Inter-response time (ms)",
        "Output position",
        unit="ms",
        options={"max_output": (None, options.later_position)},
    ),
    Definition(plans.stop_probability, "Stopping", "Stop probability", "Recalls so far"),
    Definition(plans.recall_count, "Recall count", "Valid recalls per list", unit="recalls"),
)

CATALOG = {definition.plan.__name__: definition for definition in _DEFINITIONS}
