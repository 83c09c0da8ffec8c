"""The distribution of times, and the knots that it takes from the data."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import cmr
from cmr.analysis import Curve, irt_distribution, measure


def waits_by_output(data):
    for responses, times in zip(data.recalls.tolist(), data.times.tolist(), strict=True):
        seen, last = [], 0.0
        for position, time in zip(responses, times, strict=True):
            if position > 0 and position not in seen:
                yield len(seen) + 1, time - last
                seen.append(position)
                last = time
            elif seen:
                last = np.nan


@pytest.mark.parametrize("knots", [None, [300, 700], *(np.geomspace(50, 3000, n) for n in (8, 17))])
def test_shares_follow_the_definition(messy, knots):
    curve = irt_distribution(messy, pooled=True, knots=knots, outputs=[1, 3, 4])
    outputs, waits = np.transpose([each for each in waits_by_output(messy) if each[1] >= 0])
    tents = [np.interp(np.log(waits), np.log(curve.x), peak) for peak in np.eye(len(curve.x))]
    ranges = (outputs < 3, outputs == 3, outputs > 3)
    assert_allclose(curve.mean, [np.mean(tents, axis=1, where=each) for each in ranges])
    assert curve.series == ("1-2", "3", "4+")
    later = irt_distribution(messy, pooled=True, knots=knots, outputs=[4])
    assert_array_equal(later.mean, curve.mean[2:])


def test_knots_span_the_waits_and_do_not_depend_on_the_selection(messy):
    knots = irt_distribution(messy).x
    assert_array_equal(irt_distribution(messy, where={"session": 1}).x, knots)
    assert_array_equal(irt_distribution(messy.replace(times=10 * messy.times)).x, 10 * knots)
    waits = np.arange(1, 101)[:, None] * 100
    even = cmr.RecallData(np.ones((100, 1), int), list_length=2, times=waits)
    assert irt_distribution(even).x.tolist() == [300, 1900, 3500, 5000, 6600, 8200, 9800]


def test_a_plot_measures_data_at_the_knots_of_a_ready_curve(messy):
    slow = irt_distribution(messy.replace(times=3 * messy.times))
    ax = cmr.plot.irt_distribution({"Data": messy, "Slow": slow}, Figure().subplots())
    assert {tuple(line.get_xdata()) for line in ax.lines} == {tuple(slow.x)}
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Wait (ms)")


@pytest.mark.parametrize("knots", [[500], [0, 500], [900, 500], [1e15, 1e15 + 0.5]])
def test_bad_knots(knots):
    with pytest.raises(cmr.InputError, match="knots must be"):
        measure("irt_distribution", knots=knots)


def test_published_figures_need_their_knots():
    with pytest.raises(cmr.InputError, match="give knots"):
        Curve.from_summary("irt_distribution", np.full((4, 7), 1 / 7))


@pytest.fixture(scope="module")
def timed():
    lists = cmr.StudyLists(8, subject=np.arange(300) // 30, recall_period=8000)
    return cmr.CMR(semantic_match=0, time_constant=400).simulate(lists, seed=1)


def test_a_fit_to_it_finds_the_time_constant_and_keeps_its_knots(timed, tmp_path):
    asked = "irt_distribution[list_length=8]"
    options = {"measures": asked, "weights": {asked: 2}, "budget": 60, "threads": 1}
    result = cmr.fit(cmr.CMR(), timed, free={"time_constant": (300, 1000)}, **options)
    assert abs(result.parameters["time_constant"] - 400) < 40
    result.save(tmp_path / "fit.json")
    slow = timed.replace(times=2 * timed.times, recall_period=16_000)
    stored = cmr.FitResult.load(tmp_path / "fit.json")
    (target,) = stored.objective_on(slow, result.model.transfer()).targets
    assert_array_equal(target.observed.x, irt_distribution(timed).x)
    assert target.weight == 2


def test_a_sweep_keeps_one_set_of_knots(timed):
    model, values = cmr.CMR(semantic_match=0), {"start_delay": [0, 4000]}
    swept = cmr.studies.sweep(model, timed, values, ["irt_distribution"], repeats=1, jobs=1)
    (shares,) = swept.means.values()
    # At knots of its own, each point's first waits would spread alike.
    assert shares[0, 0, -2:].sum() < 0.1 < 0.9 < shares[1, 0, -2:].sum()
