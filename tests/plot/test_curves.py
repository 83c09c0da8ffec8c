import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from cmr import InputError, RecallData, analysis, plot
from tests.analysis.cases import messy_data

DATA, MODEL = messy_data([8], 60), messy_data([8], 60, seed=1)
BOTH = {"Data": DATA, "Model": MODEL}


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", analysis.MEASURES)
def test_each_plot_shows_its_measure(name, ax):
    assert getattr(plot, name)(BOTH, ax) is ax
    first = getattr(analysis, name)(next(iter(BOTH.values())))
    curves = [first.measure(data) for data in BOTH.values()]
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    at_points = ~np.isnan(np.concatenate([line.get_xdata() for line in ax.lines]))
    assert_array_equal(drawn[at_points], np.concatenate([np.ravel(each.mean) for each in curves]))
    assert ax.get_title() == curves[0].measure.title


def test_band_is_the_confidence_interval(ax):
    curve = analysis.Curve.from_summary("spc", [0.5, 0.7], sem=0.01, n=11)
    plot.spc(curve, ax, level=0.9)
    heights = np.unique(ax.collections[0].get_paths()[0].vertices[:, 1])
    assert_allclose(heights, np.sort(np.ravel(curve.ci(0.9))))
    assert ax.get_legend() is None


def test_data_sets_differ_without_colour_even_over_two_calls(ax):
    plot.lag_crp(BOTH, ax, max_lag=2, level=None)
    plot.lag_crp({"Third": DATA}, ax, max_lag=2, level=None)
    assert legend(ax) == ["Data", "Model", "Third"]
    assert len({line.get_marker() for line in ax.lines}) == 3
    assert len({line.get_linestyle() for line in ax.lines}) == 3
    assert not ax.collections


def test_legend_of_several_series(ax):
    plot.pnr(BOTH, ax)
    assert legend(ax) == ["Output 1", "Output 2", "Output 3", "Data", "Model"]


@pytest.mark.parametrize("name", ["spc", "pnr", "temporal_factor"])
def test_labels_stay_text(name, ax):
    labels = [r"$\oops$", "_hidden", "$1 to $2"]
    data = DATA.replace(fields={"pay": np.full(len(DATA), "$x^$")})
    plot.curve(name, dict.fromkeys(labels, data), ax, where={"pay": "$x^$"})
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    for text in [*labels, "pay = $x^$)"]:
        assert f"{text}</text>" in svg.getvalue()


def test_overview_leaves_out_what_the_data_cannot_inform():
    figure = plot.overview(DATA.replace(source=None), figure=Figure())
    assert [each.get_title() for each in figure.axes] == [
        each.title for each in analysis.DEFAULT_MEASURES[:4]
    ]


def test_overview_keeps_list_lengths_apart_in_curves_by_position():
    mixed = RecallData([[3, 1], [3, 2], [5, 1], [5, 4]], list_length=[3, 3, 5, 5])
    figure = plot.overview(mixed, figure=Figure())
    drawn = [each.lines[0].get_ydata().tolist() for each in figure.axes[:2]]
    assert drawn == [[0.5, 0.5, 1], [0.5, 0, 0, 0.5, 1]]


def test_undefined_values_are_drawn_as_such():
    nothing = RecallData([[0]], list_length=1, times=[[0]])
    figure = plot.overview(nothing, ["source_factor", "irt", "lag_crp"], Figure())
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in figure.axes[0].texts] == ["undefined"]


@pytest.mark.parametrize(
    ("datasets", "options", "message"),
    [
        ({}, {}, "give RecallData"),
        ([DATA, MODEL], {}, "with labels"),
        (analysis.pfr(DATA), {}, "cannot plot a pfr curve as spc"),
        (analysis.spc(DATA), {"pooled": True}, "ready Curve"),
        (DATA, {"colour": "red"}, "unknown spc option"),
        (DATA, {"ax": Figure().subplots(2)}, "one matplotlib Axes"),
    ],
)
def test_refusals(datasets, options, message):
    with pytest.raises(InputError, match=message):
        plot.spc(datasets, **options)


def test_pyplot_is_used_only_without_axes():
    script = """
import sys, cmr, cmr.plot
assert "matplotlib" not in sys.modules
import matplotlib.figure
data = cmr.RecallData([[1], [2]], list_length=2)
cmr.plot.spc(data, matplotlib.figure.Figure().subplots())
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("agg")
assert cmr.plot.spc(data).figure.number == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_short_spacing_curve_keeps_its_interval_and_does_not_cut_the_axis():
    massed = analysis.Curve.from_summary("spacing_curve[max_spacing=0]", [0.4, 0.5], sem=0.02, n=30)
    spaced = analysis.Curve.from_summary("spacing_curve[max_spacing=8]", [0.5] * 10)
    ax = plot.spacing_curve({"Massed": massed, "Spaced": spaced}, Figure().subplots())
    assert [each.get_text() for each in ax.get_xticklabels()] == ["once", "0", "2", "4", "6", "8"]
    assert [bar[0, 0] for bar in ax.collections[1].get_segments()] == [-1, 0]
