"""The drawings in a report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cmr import plot
from cmr.analysis import Curve
from cmr.fitting import FitResult
from cmr.plot.style import COLORS
from cmr.report.assessment import Comparison
from cmr.report.page import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PROGRESS_POINTS = 400


def curves_picture(curves: Mapping[str, Curve], remark: str = "") -> Picture:
    """One measure, for each of several labelled sources."""
    described = next(iter(curves.values())).measure

    def draw(ax: "Axes") -> None:
        plot.curve(described, curves, ax)
        if remark:
            joint = ", " if "\n" in ax.get_title() else "\n"
            ax.set_title(ax.get_title() + joint + remark)

    return Picture.draw(draw, described.title)


def comparison_picture(comparison: Comparison, remark: str = "") -> Picture:
    """The data with their intervals, and the models as bare lines."""
    curves = {"Data": comparison.observed, "Fit": _bare(comparison.fitted)}
    if comparison.table_1 is not None and comparison.observed.series is None:
        curves["Table 1"] = _bare(comparison.table_1)
    return curves_picture(curves, remark)


def _bare(curve: Curve) -> Curve:
    return replace(curve, sem=np.full_like(curve.sem, np.nan))


def progress_picture(result: FitResult) -> Picture:
    """The loss in each batch of the search."""
    step = -(-len(result.history) // _MOST_PROGRESS_POINTS)
    evaluations, best, median = np.transpose(result.history[::step])

    def draw(ax: "Axes") -> None:
        marker = "o" if len(best) < 20 else ""
        ax.plot(evaluations, median, color="0.6", marker=marker, label="Median of each batch")
        ax.plot(evaluations, best, color=COLORS[1], marker=marker, label="Best of each batch")
        ax.axhline(result.loss, color="black", linestyle=":", label="Result, rescored")
        lowest = min(best.min(), result.loss)
        if lowest > 0 and median.max() > 10 * lowest:
            ax.set_yscale("log")
            # The default labels are typeset as maths, which takes longer than all the rest.
            ax.yaxis.set_major_formatter("{x:g}")
            ax.minorticks_off()
        ax.set(xlabel="Evaluations", ylabel="Loss", title="Progress of the search")
        ax.legend(frameon=False, loc="upper right")

    return Picture.draw(draw, "The loss against the number of evaluations", inches=(8, 2.9))
