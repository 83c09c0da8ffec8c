"""The drawings in a report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cmr import plot
from cmr.analysis import Curve
from cmr.fitting import FitResult
from cmr.fitting.assessment import Comparison
from cmr.plot.style import COLORS
from cmr.report.page import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PROGRESS_POINTS = 400
_SMALLEST_GAIN = 0.01


def curves_picture(curves: Mapping[str, Curve], remark: str = "") -> Picture:
    """One measure, for each of several labelled sources."""
    first = next(iter(curves.values()))
    described = first.measure

    def draw(ax: "Axes") -> None:
        plot.curve(described, curves, ax, legend=first.series is not None)
        if first.x is not None and first.series is None and len(curves) > 1:
            _put_data_forward(ax)
        if remark:
            joint = ", " if "\n" in ax.get_title() else "\n"
            ax.set_title(ax.get_title() + joint + remark)

    return Picture.draw(draw, described.title)


def _put_data_forward(ax: "Axes") -> None:
    """Take the markers off the models' lines: in a small panel they would hide the data."""
    data, *models = ax.lines
    data.set(markersize=3.5, linewidth=0.9)
    for line in models:
        line.set(marker="", linewidth=1.7)
    ax.legend(frameon=False, fontsize="small", handlelength=2.6)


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

    is_likelihood = result.is_likelihood
    if is_likelihood:
        # Beside its size, a likelihood's progress would look flat.
        best, median = np.maximum(np.array([best, median]) - result.loss, _SMALLEST_GAIN)

    def draw(ax: "Axes") -> None:
        marker = "o" if len(best) < 20 else ""
        ax.plot(evaluations, median, color="0.6", marker=marker, label="Median of each batch")
        ax.plot(evaluations, best, color=COLORS[1], marker=marker, label="Best of each batch")
        if not is_likelihood:
            ax.axhline(result.loss, color="black", linestyle=":", label="Result, rescored")
        if 0 < 10 * best.min() < median.max():
            ax.set_yscale("log")
            # The default labels are typeset as maths, which takes longer than all the rest.
            ax.yaxis.set_major_formatter("{x:g}")
            ax.minorticks_off()
        ax.set_xlabel("Evaluations")
        ax.set_ylabel("Log-likelihood short of the result" if is_likelihood else "Loss")
        ax.set_title("Progress of the search")
        ax.legend(frameon=False, loc="upper right")

    return Picture.draw(draw, "The loss against the number of evaluations", inches=(8, 2.9))
