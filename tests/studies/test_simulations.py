import pickle
import threading
import time

import numpy as np
import pytest
from matplotlib.figure import Figure

import cmr
from cmr import InputError, LuceCMR, _threads
from cmr.studies import BatchSimulator, sweep
from tests.studies.conftest import FREE, lists_of

LISTS = lists_of([0], 40)


def test_a_sweep_holds_the_measures_of_each_point():
    grid = {"primacy_scale": [0, 8], "learning_rate": [0.1, 0.5, 0.9]}
    found = sweep(LuceCMR(), LISTS, grid, repeats=5, seed=3, jobs=1)
    point = LuceCMR(primacy_scale=8, learning_rate=0.1).simulate(LISTS, 5, seed=3)
    expected = cmr.analysis.lag_crp(point)
    np.testing.assert_array_equal(found.means["lag_crp"][1, 0], expected.mean)
    rows = found.to_frame().query("primacy_scale == 8 and learning_rate == 0.1")
    np.testing.assert_array_equal(rows.query("measure == 'lag_crp'")["value"], expected.mean)
    np.testing.assert_array_equal(rows.query("measure == 'lag_crp'")["x"], expected.x)
    assert found.notes[0].startswith("Left out source_factor")
    ax = cmr.plot.studies.sweep(found, "lag_crp", Figure().subplots(), at=0.1)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), expected.mean)
    ax = cmr.plot.studies.sweep(found, "recall_count", Figure().subplots())
    assert ax.lines[0].get_xydata()[1].tolist() == [8, cmr.analysis.recall_count(point).mean]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("lerning_rate", "did you mean"),
        ({"learning_rate": [0.5, 2]}, "learning_rate is 2"),
        ({"learning_rate": 0.5}, "sequence of values"),
        ({"learning_rate": [0.5, 0.5]}, "each of them once"),
        ({"primacy_scale": range(10**12)}, "past the limit"),
        ("semantic_scale", "no similarities"),
        ("learning_rate[session=7]", "no list is in"),
        (["learning_rate", *FREE], "one or two"),
    ],
)
def test_sweeps_that_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        sweep(LuceCMR(), LISTS, parameters)


def simulator(**options):
    return BatchSimulator(LuceCMR(), LISTS, free=FREE, measures="spc", **options)


def test_rows_vary_independently_and_as_much_as_experiments_do():
    n = 1000
    simulate = simulator()
    first, second = (simulate([[0.75, 0.85]] * n)[:, 3] for _ in range(2))
    chance = cmr.analysis.spc(LuceCMR().simulate(LISTS, repeats=2000, seed=0)).mean[3]
    spread = np.sqrt(chance * (1 - chance) / len(LISTS))
    assert first.mean() == pytest.approx(chance, abs=5 * spread / n**0.5)
    assert first.std() == pytest.approx(spread, rel=5 / (2 * n) ** 0.5)
    for a, b in ((first, second), (first[1:], first[:-1]), (first[1:], second[:-1])):
        assert abs(np.corrcoef(a, b)[0, 1]) < 5 / n**0.5


def test_a_seed_repeats_a_run_on_any_threads_and_copies_get_their_own_noise():
    xs = [[0.5, 0.5]] * 4

    def run(simulate):
        copies = [pickle.loads(pickle.dumps(simulate)) for _ in range(2)]
        return np.vstack([each(xs) for each in (simulate, simulate, *copies)])

    rows = run(simulator(threads=1))
    assert len(np.unique(rows, axis=0)) == 16
    np.testing.assert_array_equal(rows, run(simulator(threads=2)))
    assert (rows != run(simulator(seed=1))).any(axis=1).all()
    simulate = simulator()
    np.testing.assert_array_equal(simulate(xs, seed=5), simulate(xs, seed=5))


def test_shapes_and_the_observed_summary(group):
    simulate = BatchSimulator(LuceCMR(), group, free=FREE, measures=["spc", "temporal_factor"])
    assert simulate(np.float32([0.5, 0.5])).shape == (9,)
    assert simulate(np.empty((0, 2))).shape == (0, 9)
    np.testing.assert_array_equal(simulate.observed[:8], cmr.analysis.spc(group).mean)
    assert simulator().observed is None
    for xs, message in (([[0.5]], "shape"), ([[0.5, 2]], "recall_drift_rate is 2")):
        with pytest.raises(InputError, match=message):
            simulate(xs)


def test_samples_pair_each_summary_with_its_parameters():
    name = "stop_probability_growth"
    simulate = BatchSimulator(LuceCMR(), LISTS, free={name: (0.6, 1.5)}, measures="recall_count")
    table = simulate.sample(70, jobs=1).to_frame()
    assert table[name].between(0.6, 1.5).all()
    assert table[name].nunique() == 70
    assert table.corr()[name]["recall_count"] < -0.9


@pytest.mark.parametrize(("length", "warns"), [(8, False), (40, True)])
def test_every_study_warns_of_oscillation(length, warns):
    model = cmr.CMR(semantic_scale=0, shared_support=0.2)
    data = model.simulate(lists_of(range(2), 6, length).replace(recall_period=5000), seed=0)
    quick = {"free": ["noise"], "measures": "spc", "repeats": 1}
    fits = quick | {"loss": "curves", "budget": 8, "best_of": 1, "jobs": 1}
    for found in (
        cmr.studies.fit_each(model, data, **fits),
        cmr.studies.bootstrap(model, data, 2, **fits),
        cmr.studies.recover(model, data, 1, **fits),
        cmr.studies.compare({"a": model, "b": model.hold(primacy_scale=0)}, data, 2, **fits),
        sweep(model, data, "noise", "spc", steps=2, repeats=1, jobs=1),
        BatchSimulator(model, data, **quick).sample(2, jobs=1),
    ):
        assert any("index is above 2" in note for note in found.notes) is warns


def test_an_interruption_stops_the_threads_of_a_task_too():
    started, stopped = threading.Event(), []

    def kernel(check):
        started.set()
        with pytest.raises(Exception, match=r"^$"):
            for _ in range(2000):
                check()
                time.sleep(0.005)
        stopped.append(True)

    def interrupt(_):
        started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        _threads.run([lambda _: _threads.run([kernel], 1), interrupt], 2)
    assert stopped


def test_a_spread_that_would_skip_a_group_of_subjects_is_refused():
    subject, level = np.arange(6).repeat(2), "learning_rate[old=1]"
    lists = cmr.StudyLists(6, subject=subject, fields={"old": subject % 2})
    model = cmr.LuceCMR(**{level: 0.3})
    with pytest.raises(cmr.errors.InputError, match="a spread too"):
        cmr.studies.Population(model, {"learning_rate": 0.1}).simulate(lists)
    people = cmr.studies.Population(model, {"learning_rate": 0.1, level: 0})
    assert len(people.simulate(lists)) == len(lists)


def test_a_population_takes_the_logistic_stop_rule_with_a_value_for_a_group():
    lists = cmr.StudyLists(6, subject=np.arange(4), fields={"old": [0, 0, 1, 1]})
    model = cmr.LuceCMR(stopping="logistic", **{"learning_rate[old=1]": 0.3})
    assert len(cmr.studies.Population(model, {"stop_log_odds": 0.5}).simulate(lists)) == 4
