"""The drawings in a report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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


def curves_picture(curves: Sequence[Curve]) -> Picture:
    """One measure, on each of several selections of lists."""
    first = curves[0].measure
    named = {each.measure.selection if len(curves) > 1 else "": each for each in curves}
    return Picture.draw(
        partial(plot.curve, first, named), first.title if len(curves) == 1 else first.heading
    )


def _put_data_forward(ax: "Axes") -> None:
    """Take the markers off the models' lines: in a small panel they would hide the data."""
    data, *models = ax.lines
    data.set(markersize=3.5, linewidth=0.9)
    for line in models:
        # A point with no neighbour has no line to show it.
        gaps = np.isnan([np.nan, *np.ravel(line.get_ydata()), np.nan])
        alone = ~gaps[1:-1] & gaps[:-2] & gaps[2:]
        line.set(marker=line.get_marker() if alone.any() else "", markevery=alone, linewidth=1.7)
    ax.legend(frameon=False, fontsize="small", handlelength=2.6)


def comparison_picture(comparison: Comparison, reference_name: str, remark: str = "") -> Picture:
    """The data with their intervals, and the models as bare lines."""
    curves = {"Data": comparison.observed}
    if comparison.fitted is not None:
        curves["Fit"] = _bare(comparison.fitted)
    if comparison.reference is not None and comparison.observed.series is None:
        curves[reference_name] = _bare(comparison.reference)

    def draw(ax: "Axes") -> None:
        plot.curve(comparison.measure, curves, ax)
        if comparison.observed.series is None and len(curves) > 1:
            _put_data_forward(ax)
        if remark:
            title = ax.get_title()
            in_brackets = "\n(" in title and title.endswith(")")
            ax.set_title(f"{title[:-1]}; {remark})" if in_brackets else f"{title}\n({remark})")

    return Picture.draw(draw, comparison.measure.title)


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
        from matplotlib.ticker import LogLocator

        marker = "o" if len(best) < 20 else ""
        ax.plot(evaluations, median, color="0.6", marker=marker, label="Median of each batch")
        ax.plot(evaluations, best, color=COLORS[1], marker=marker, label="Best of each batch")
        if not is_likelihood:
            ax.axhline(result.loss, color="black", linestyle=":", label="Result, rescored")
        if 0 < 10 * best.min() < median.max():
            ax.set_yscale("log")
            steps = (1, 2, 5) if median.max() < 300 * best.min() else (1,)
            ax.yaxis.set_major_locator(LogLocator(subs=steps))
            # The default labels are typeset as maths, which takes longer than all the rest.
            ax.yaxis.set_major_formatter("{x:g}")
            ax.minorticks_off()
        ax.set_xlabel("Evaluations")
        ax.set_ylabel("Log-likelihood short of the result" if is_likelihood else "Loss")
        ax.set_title("Progress of the search")
        ax.legend(frameon=False, loc="upper right")

    return Picture.draw(draw, "The loss against the number of evaluations", inches=(8, 2.9))
