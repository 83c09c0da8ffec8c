"""`recall_by_field` says which level each value belongs to."""

import json

import pytest
from matplotlib.figure import Figure
from numpy import nan

import cmr
from cmr.analysis import Curve, measure, recall_by_field

DATA = cmr.RecallData(
    [[1, 3, 4], [1, 0, 0]],
    list_length=4,
    subject=[1, 2],
    fields={
        "emotional": [[1, 0, 1, nan], [1, 0, 0, 1]],
        "pace": ["slow", "fast"],
        "frequency": [[12_000, 1, 2, 30], [45, 1, 2, 3000]],
    },
)


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("emotional", {0: 0, 1: 0.75}),
        ("pace", {"fast": 0.25, "slow": 0.75}),
        ("frequency", {"1 to 2": 0.25, "30 to 12000": 0.75}),
    ],
)
def test_tables_plots_and_records_name_the_levels(field, expected):
    curve = recall_by_field(DATA, field=field, bins=2)
    assert curve.to_frame().set_index("x")["mean"].to_dict() == expected
    assert curve.to_frame(by_subject=True)["x"].tolist() == [*expected] * 2
    assert Curve.from_dict(json.loads(json.dumps(curve.to_dict()))).levels == tuple(expected)
    ax = cmr.plot.recall_by_field(curve, Figure().subplots())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == [*map(str, expected)]
    assert ax.get_xticks().tolist() == ax.lines[0].get_xdata().tolist()
    assert ax.get_xlabel() == field


def test_spare_bins_have_no_level():
    assert recall_by_field(DATA, field="emotional").levels == (0, 1, None, None, None)


def test_a_plot_shows_where_data_sets_have_other_levels():
    ax = cmr.plot.recall_by_field({"a": DATA, "b": DATA[:1]}, Figure().subplots(), field="pace")
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["fast\nslow", "slow"]


def test_differences_and_losses_keep_the_levels():
    each = measure("recall_by_field", field="emotional")
    assert (each - measure(each, where={"subject": 1}))(DATA).levels[:2] == (0, 1)
    cells = cmr.CurveLoss(cmr.LuceCMR(), DATA, measures=each).cells
    assert cells == [f"{each.label}:0", f"{each.label}:1"]
