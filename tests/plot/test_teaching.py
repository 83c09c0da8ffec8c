import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import cmr
from cmr import plot

MODEL = cmr.CMR(semantic_scale=0, shared_support=0.2, dt=50, noise=0.3)
TRACE = MODEL.trace(cmr.RecallData([[5, -1, 4, 1]], source=[["a", "a", "$^$", "$^$", "$^$"]]))
UNITS = [*"12345", "start", "placeholder 1", "source a", r"source \$^\$"]


@pytest.fixture
def ax():
    return Figure().subplots()


def labels(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def legend(ax):
    return {text.get_text() for text in ax.get_legend().get_texts()}


@pytest.mark.parametrize(
    ("draw", "values", "rows", "columns"),
    [
        (
            plot.context,
            np.vstack([TRACE.study_context, TRACE.context]).T,
            UNITS,
            [*"12345", "cue", *"541"],
        ),
        (plot.m_fc, TRACE.m_fc, UNITS, UNITS[:6] + UNITS[7:]),
        (plot.m_cf, TRACE.m_cf, UNITS[:5], UNITS),
    ],
)
def test_each_map_shows_and_names_every_cell(draw, values, rows, columns, ax):
    assert draw(TRACE, ax) is ax
    assert_array_equal(ax.images[0].get_array(), values)
    assert (labels(ax.yaxis), labels(ax.xaxis)) == (rows, columns)
    ax.figure.savefig(io.BytesIO(), dpi=20)


@pytest.mark.parametrize("length", [1, 120])
def test_labels_stay_with_their_cells_when_thinned(length, ax):
    trace = cmr.LuceCMR().trace(cmr.RecallData([[]], list_length=length))
    plot.m_cf(trace, ax)
    assert 0 < len(ax.get_xticks()) <= 30
    named = [trace.units[cell].removeprefix("item ") for cell in ax.get_xticks()]
    assert labels(ax.xaxis) == named


def test_race_runs_the_models_own_competition(ax):
    assert plot.race(MODEL, TRACE, ax, after=2, seed=3) is ax
    steps = cmr.models.race(TRACE.support[2], [0, 0, 0, 1, 1], seed=3, dt=50, noise=0.3)
    assert_array_equal([line.get_ydata()[1:] for line in ax.lines[:5]], steps.T)
    assert ax.lines[0].get_xdata()[-1] == 50 * len(steps)
    assert [line.get_linestyle() for line in ax.lines[:5]] == ["-", "-", "-", "--", "--"]
    winner = f"Item {steps[-1].argmax() + 1} wins"
    assert legend(ax) == {winner, "Already recalled", "Other items", "Threshold"}


def test_a_race_without_a_winner_says_so(ax):
    plot.race(MODEL.replace(max_steps=1, noise=0), TRACE, ax)
    assert ax.get_title() == "Competition for recall 1: no winner"
    assert legend(ax) == {"Other items", "Threshold"}


def test_refusals(ax):
    with pytest.raises(cmr.InputError, match=r"model\.trace"):
        plot.context(MODEL, ax)
    with pytest.raises(cmr.InputError, match="only CMR has accumulators"):
        plot.race(cmr.LuceCMR(), TRACE, ax)
    with pytest.raises(cmr.InputError, match="after must be a whole number from 0 to 3"):
        plot.race(MODEL, TRACE, ax, after=4)
