import pickle
import tracemalloc

import numpy as np
import pytest

import cmr
from cmr import InputError, analysis
from cmr.analysis import Curve
from cmr.fitting import SquaredError
from tests.models.cases import random_lists


def candidates(loss, count):
    low, high = np.transpose(loss.bounds)
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))


def mean_count(recalls, presentations):
    return np.mean((recalls > 0).sum(axis=1))


LOSSES = {
    "accumulator": lambda data, **k: cmr.CurveLoss(cmr.CMR(), data, repeats=3, **k),
    "times": lambda data, **k: cmr.CurveLoss(cmr.CMR(), data, 2, measures=["irt", "spc"], **k),
    "choice": lambda data, **k: cmr.CurveLoss(cmr.LuceCMR(), data, **k),
    "function": lambda data, **k: cmr.CurveLoss.of_function(cmr.LuceCMR(), data, mean_count, **k),
    "likelihood": lambda data, **k: cmr.LikelihoodLoss(cmr.LuceCMR(), data, **k),
}


@pytest.mark.parametrize("kind", LOSSES)
def test_a_batch_is_exactly_its_single_calls_on_any_threads_and_after_pickling(kind, data):
    loss = LOSSES[kind](data, threads=1)
    xs = candidates(loss, 37)
    singles = [loss(x) for x in xs]
    assert len(set(singles)) > 20
    assert loss.batch(xs).tolist() == singles
    assert pickle.loads(pickle.dumps(LOSSES[kind](data, threads=3))).batch(xs).tolist() == singles


@pytest.mark.parametrize("model", [cmr.CMR(), cmr.LuceCMR()], ids=repr)
def test_the_default_loss_is_the_mean_squared_error_of_the_five_measures(model, data):
    loss = cmr.CurveLoss(model, data, seed=3)
    assert loss.objective.repeats == 9
    simulated = model.simulate(data, repeats=9, seed=3)
    errors = np.hstack([m(data).mean - m(simulated).mean for m in analysis.DEFAULT_MEASURES])
    assert len(loss.target) == len(loss.cells) == 10 + 10 + 10 + 2
    assert loss(loss.x) == pytest.approx(np.nanmean(errors**2), rel=1e-12)
    assert loss.distance(m(simulated) for m in loss.objective.measures) == loss(loss.x)


def test_blocks_of_lists_change_nothing_and_keep_memory_flat(plain):
    def run(repeats):
        loss = cmr.CurveLoss.serial_position(cmr.LuceCMR(), plain, repeats)
        tracemalloc.start()
        value = loss(loss.x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return loss, value, peak

    loss, value, peak = run(1700)
    assert value == loss.distance(
        [loss.objective.measures[0](loss.model.simulate(plain, 1700, seed=0))]
    )
    assert run(5100)[2] < 1.2 * peak


def test_weights_and_chi_square_worked_by_hand(plain):
    observed = [
        Curve.from_summary("spc", [0.5] * 7 + [None], sem=[0.1] * 6 + [0, None]),
        Curve.from_summary("recall_count", 4, sem=0.5),
    ]
    guess = [Curve.from_summary("spc", [0.6] * 8), Curve.from_summary("recall_count", 5)]

    def distance(**options):
        return cmr.CurveLoss(cmr.LuceCMR(), plain, measures=observed, **options).distance(guess)

    # The count's error is divided by its observed value, and a zero standard error is floored.
    assert distance() == pytest.approx((7 * 0.1**2 + 0.25**2) / 8)
    assert distance(weights={"spc": 3}) == pytest.approx((21 * 0.1**2 + 0.25**2) / 8)
    assert distance(chi_square=True) == pytest.approx(6 + 4**2 + 2**2)


def test_a_cell_undefined_only_in_the_simulation_counts_as_zero(plain):
    loss = cmr.CurveLoss(cmr.LuceCMR(stop_probability_scale=1), plain, free="learning_rate")
    assert loss([0.5]) == pytest.approx(np.mean(loss.target**2))


def test_the_three_named_configurations(data):
    model = cmr.LuceCMR()
    by_category = cmr.CurveLoss.by_category(model, data)
    assert (by_category.objective.repeats, len(by_category.target)) == (10, 20)
    loss = cmr.CurveLoss.serial_position(model, data)

    def curve(lists):
        return (lists.recalls[:, :, None] == np.arange(1, 11)).any(axis=1).mean(axis=0)

    expected = np.mean((curve(data) - curve(model.simulate(data, repeats=20, seed=0))) ** 2)
    assert loss(loss.x) == pytest.approx(expected)


def test_an_unruly_function_gives_a_finite_loss_or_a_clear_error(plain):
    def on_simulations(result):
        def function(recalls, presentations):
            return 1.0 if len(recalls) == len(plain) else result

        loss = cmr.CurveLoss.of_function(cmr.LuceCMR(), plain, function)
        return loss(loss.x)

    assert on_simulations(np.nan) == on_simulations(np.inf) == 1
    assert np.isfinite(on_simulations(1e308))
    with pytest.raises(InputError, match=r"returned shape \(\) and then \(2,\)"):
        on_simulations([1, 2])
    with pytest.raises(InputError, match="cannot be fitted"):
        cmr.CurveLoss.of_function(cmr.LuceCMR(), plain, lambda recalls, presentations: np.nan)


def test_likelihood_loss_and_its_terms():
    data = cmr.RecallData([[3, -1, 2, 3], [1, 2, 3, 0]], list_length=3)
    loss = cmr.LikelihoodLoss(cmr.LuceCMR(), data, free=["learning_rate", "stop_probability_scale"])
    value = -cmr.LuceCMR().log_likelihood(data).sum()
    assert loss(loss.x) == pytest.approx(value)
    assert loss.log_likelihoods([loss.x])[0] == pytest.approx(cmr.LuceCMR().log_likelihood(data))
    assert loss.objective.n_events == 6
    assert value < loss([0.4, 0]) < np.inf


def test_default_free_parameters_follow_the_model_and_the_data(data, plain):
    assert len(cmr.CurveLoss(cmr.CMR(), data).names) == 13
    assert "shift_drift_rate" not in cmr.CurveLoss(cmr.CMR.preset("pure_association"), data).names
    assert len(cmr.LikelihoodLoss(cmr.LuceCMR(), data).names) == 15
    softmax = cmr.LikelihoodLoss(cmr.LuceCMR(choice="softmax"), plain).names
    assert "temperature" in softmax
    assert "choice_sensitivity" not in softmax
    assert all(type(end) is float for pair in cmr.CurveLoss(cmr.CMR(), data).bounds for end in pair)


def test_mixed_lengths_get_a_curve_each():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(list_length=[4, 7] * 20), seed=0)
    loss = cmr.CurveLoss(cmr.LuceCMR(), data)
    labels = [each.label for each in loss.objective.measures]
    assert labels[:2] == [
        "spc[list_length=4]",
        "spc[list_length=7]",
    ]
    assert "source_factor" in loss.notes[0]


@pytest.mark.parametrize("lengths", [[4, 7], range(4, 16)])
def test_no_named_measure_is_pooled_across_lengths(lengths):
    data = cmr.LuceCMR().simulate(cmr.StudyLists(list_length=[*lengths] * 20), seed=0)
    options = {"measures": ["spc", "lag_crp[max_lag=2]"], "weights": {"lag_crp[max_lag=2]": 3}}
    targets = cmr.CurveLoss(cmr.LuceCMR(), data, **options).objective.targets
    assert [each.weight for each in targets] == [1] * len(lengths) + [3] * len(lengths)
    for length, target in zip(lengths, targets, strict=False):
        own = analysis.spc(data.select(list_length=length))
        assert target.observed.mean.tolist() == own.mean.tolist()


def test_an_objective_scores_a_model_and_gives_its_residuals(data):
    loss = cmr.CurveLoss(cmr.CMR(), data, chi_square=True)
    xs = candidates(loss, 3)
    assert np.square(loss.residuals(xs)).sum(axis=1).tolist() == loss.batch(xs).tolist()
    assert SquaredError(loss.model_at(xs[0]), data, chi_square=True).score() == loss(xs[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"free": ["nosie"]}, "did you mean 'noise'"),
        ({"free": ["dt"]}, "dt is a setting"),
        ({"free": []}, "no parameter is free"),
        ({"free": ["noise", "noise"]}, "named twice"),
        ({"free": ["noise[list_type=7]"]}, "no list is in the condition"),
        ({"free": {"noise": (0.5, 0.1)}}, "low < high"),
        ({"free": {"learning_rate": (0, 2)}}, "learning_rate is 2"),
        ({"free": ["noise"], "bounds": {"leak": (0, 1)}}, "leak has bounds but is not free"),
        ({"weights": {"sp": 1}}, "did you mean 'spc'"),
        ({"weights": {"spc": -1}}, "0 or more"),
        ({"measures": ["spc", "spc"]}, "two measures are called spc"),
        ({"measures": [Curve.from_summary("spc", [0.5] * 3)]}, r"shape \(3,\) but these lists"),
        ({"repeats": 0}, "repeats must be"),
        ({"repeats": 10**7}, "past the limit"),
    ],
)
def test_bad_settings_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        cmr.CurveLoss(cmr.CMR(), data, **options)


def test_bad_calls_are_refused(data, plain):
    loss = cmr.CurveLoss(cmr.CMR(), data, free=["noise", "leak"])
    with pytest.raises(InputError, match="leak is nan"):
        loss.batch([[0.3, 0.1], [0.3, np.nan]])
    with pytest.raises(InputError, match=r"x has shape \(3,\)"):
        loss([0.3, 0.1, 0.2])
    with pytest.raises(InputError, match="no tractable likelihood"):
        cmr.LikelihoodLoss(cmr.CMR(), data)
    with pytest.raises(InputError, match="gives no recall times"):
        cmr.CurveLoss(cmr.LuceCMR(), data, measures="irt")
    with pytest.raises(InputError, match="no similarities"):
        cmr.LikelihoodLoss(cmr.LuceCMR(), plain, free="semantic_scale")


def test_polyns_lists_give_sixty_numbers_to_fit(polyn):
    assert len(cmr.CurveLoss(cmr.CMR(), polyn).target) == 60


@pytest.mark.parametrize("kind", ["accumulator", "choice", "likelihood"])
def test_a_batch_is_exact_with_mixed_lengths_conditions_and_values_on_bounds(kind):
    rng = np.random.default_rng(1)
    data = random_lists(rng, 70, 9, fields={"pace": np.arange(70) % 3}, recall_period=6000)
    loss = LOSSES[kind](data, free=[*LOSSES[kind](data).names, "semantic_scale[pace=1]"])
    xs = candidates(loss, 20)
    low, high = np.transpose(loss.bounds)
    xs = np.choose(rng.integers(3, size=xs.shape), [xs, low, high])
    assert loss.batch(xs).tolist() == [loss(x) for x in xs]


@pytest.mark.parametrize("kind", ["likelihood", "moments"])
def test_an_empty_batch_has_no_losses(kind):
    data = cmr.LuceCMR().simulate(cmr.StudyLists(6, 20), seed=0)
    loss = cmr.fitting.make_loss(cmr.LuceCMR(), data, kind)
    assert loss.batch(np.empty((0, len(loss.names)))).shape == (0,)
