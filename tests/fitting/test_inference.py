import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import t

import cmr
from cmr import FitResult, InputError
from cmr.analysis import Curve
from cmr.fitting import make_loss
from cmr.fitting.targets import design_cells
from cmr.fitting.uncertainty import sampling_units
from cmr.studies import Population

TWO = ["encoding_drift_rate", "recall_drift_rate"]
STOPS = ["stop_log_odds", "stop_output_slope"]


def subjects(count, lists_each, length=8, **options):
    return cmr.StudyLists(length, subject=np.arange(count * lists_each) // lists_each, **options)


def z_scores(results, truths):
    return np.array(
        [
            [(each.parameters[n] - truth.value(n)) / each.standard_errors[n] for n in each.free]
            for each, truth in zip(results, truths, strict=True)
        ]
    )


def test_the_default_loss_splits_the_design_and_frees_what_it_informs(data, plain):
    loss = make_loss(cmr.CMR(), data)
    labels = [each.label for each in loss.objective.measures]
    assert {"spc[mixed_sources=true]", "recall_count[mixed_sources=false]"} < set(labels)
    assert loss.objective.measures[-1].name == "irt_distribution"
    assert labels[10:-1] == [
        *("source_factor", "source_baseline", "train_crp", "semantic_factor"),
        *("first_recall_time", "irt[max_output=10]"),
    ]
    assert loss.names == [
        *make_loss(cmr.CMR(), data, "curves").names,
        *("start_drift_rate", "retention_drift_rate", "semantic_match", "start_delay"),
    ]
    assert "start_delay" not in make_loss(cmr.CMR().hold("start_delay"), data).names
    assert len(make_loss(cmr.CMR(), plain).objective.measures) == 5


def test_the_default_loss_measures_whatever_a_parameter_depends_on(data):
    data = data.replace(fields={**data.fields, "pace": np.arange(120) // 2 % 2})
    free = ["noise[pace=1]", "encoding_strength[condition=2]"]
    labels = [each.label for each in make_loss(cmr.CMR(), data, free=free).objective.measures]
    assert {"pfr[mixed_sources=true,pace=0]", "recall_by_field[bins=2]"} < set(labels)


def test_cells_too_small_to_measure_are_pooled(design):
    assert design_cells(design[:20]) == [{"mixed_sources": False}, {"mixed_sources": True}]
    assert design_cells(design[:18]) == [{}]
    assert design_cells(design[:60], ["subject"])[0] == {"subject": 0, "mixed_sources": False}
    assert design_cells(design[15:45], ["subject"]) == [{"subject": 0}, {"subject": 1}]


@pytest.mark.parametrize(
    ("lists", "options"),
    [
        (subjects(20, 10), {"free": TWO, "loss": "moments"}),
        (subjects(20, 10), {"free": TWO, "loss": "curves", "optimizer": "gauss_newton"}),
        (subjects(1, 60), {"free": TWO, "loss": "moments"}),
        (subjects(20, 10), {"free": TWO, "best_of": 1}),
        (subjects(20, 15, length=24), {"free": STOPS, "best_of": 1}),
    ],
    ids=["moments", "curves", "one subject", "likelihood", "stopping"],
)
def test_standard_errors_match_the_spread_of_estimates(lists, options):
    truth = cmr.LuceCMR(stopping="logistic" if options["free"] == STOPS else "positional")
    results = [
        cmr.fit(truth, truth.simulate(lists, seed=seed), seed=seed, threads=1, **options)
        for seed in range(16)
    ]
    # The root mean square of 16 to 32 standard normals lies in this range 99.5% of the time.
    assert 0.55 < np.sqrt(np.mean(z_scores(results, [truth] * 16) ** 2)) < 1.55


@pytest.mark.parametrize(
    ("lengths", "subject", "options"),
    [
        (np.arange(48) // 6 + 4, np.arange(48) // 6, {"loss": "moments"}),
        (np.arange(8) + 4, np.zeros(8), {"loss": "curves"}),
        (np.full(80, 6), np.arange(80) // 10, {"loss": "moments", "free": f"{TWO[0]}[subject=3]"}),
    ],
    ids=["a length for each subject", "a length for each list", "one subject's own value"],
)
def test_curves_of_one_subject_or_list_give_honest_errors(lengths, subject, options):
    truth, lists = cmr.LuceCMR(), cmr.StudyLists(lengths, subject=subject)
    options = {"free": TWO[0], "optimizer": "gauss_newton", "budget": 80, "threads": 1} | options
    results = [
        cmr.fit(truth, truth.simulate(lists, seed=seed), seed=seed, **options) for seed in range(12)
    ]
    errors = [each.standard_errors[each.free[0]] for each in results]
    misses = [each.model.value(each.free[0]) - truth.value(TWO[0]) for each in results]
    assert 0.4 < np.linalg.norm(misses) / np.linalg.norm(errors) < 1.7


def test_every_subject_keeps_a_row_of_influence():
    # Model comparisons pair these rows by subject, also where one has a curve to itself.
    data = cmr.LuceCMR().simulate(
        subjects(10, 12, length=np.where(np.arange(120) < 12, 6, 8)), seed=0
    )
    objective = make_loss(cmr.LuceCMR(), data, "moments").objective
    influence = objective.influence(
        sampling_units(data.lists, objective.model), objective.model.vector[None]
    )[1][0]
    assert (influence != 0).tolist() == [False] + [True] * 9


def test_each_curve_gets_enough_simulations():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(np.arange(200) % 10 + 4), seed=0)
    assert make_loss(cmr.LuceCMR(), data, "moments").objective.repeats == 400 / 20


def test_a_small_groups_value_has_that_groups_degrees_of_freedom():
    lists = subjects(12, 10, fields={"patient": np.arange(120) // 90})
    free = [*TWO, f"{TWO[0]}[patient=1]"]
    result = cmr.fit(cmr.LuceCMR(), cmr.LuceCMR().simulate(lists, seed=0), free=free, best_of=1)
    # Satterthwaite's are one less than the subjects if those are equally informative, or fewer.
    shares = np.divide(result.uncertainty.degrees_of_freedom, [8, 11, 2])
    assert ((shares > 0.75) & (shares < 1.01)).all()
    width = (
        2 * t.ppf(0.95, result.uncertainty.degrees_of_freedom[2]) * result.standard_errors[free[2]]
    )
    assert np.diff(result.intervals()[free[2]]) == pytest.approx(width, rel=0.01)


def test_lists_that_are_all_alike_have_no_chi_square():
    same = cmr.RecallData([[7, 6, 1, 2, 4]] * 30, list_length=7)
    with pytest.raises(InputError, match="recalled alike"):
        cmr.fit(cmr.CMR(), same)
    assert "rough" in " ".join(cmr.fit(cmr.LuceCMR(), same, loss="curves", budget=32).notes)


def test_weights_change_neither_the_verdict_nor_the_errors(plain):
    spc, pfr = (Curve.from_summary(n, cmr.analysis.measure(n)(plain).mean) for n in ("spc", "pfr"))
    options = {"free": TWO[0], "optimizer": "gauss_newton", "budget": 80}
    alone = cmr.fit(cmr.LuceCMR(), plain, measures=[spc], **options)
    beside = cmr.fit(cmr.LuceCMR(), plain, measures=[spc, pfr], weights={"pfr": 0}, **options)
    assert beside.standard_errors == pytest.approx(alone.standard_errors)
    options |= {"loss": "moments", "measures": "lag_crp", "weights": {"lag_crp": 100}}
    assert "does not describe" not in " ".join(cmr.fit(cmr.LuceCMR(), plain, **options).notes)


def test_errors_grow_when_subjects_differ():
    lists = subjects(20, 30)
    rates = {f"recall_drift_rate[subject={k}]": 0.7 + 0.25 * (-1) ** k for k in range(20)}
    alike, unlike = (
        cmr.fit(
            cmr.LuceCMR(), model.simulate(lists, seed=0), free="recall_drift_rate"
        ).standard_errors
        for model in (cmr.LuceCMR(recall_drift_rate=0.7), cmr.LuceCMR(**rates))
    )
    assert unlike["recall_drift_rate"] > 2 * alike["recall_drift_rate"]


def test_errors_are_saved_printed_and_consistent(plain, tmp_path):
    result = cmr.fit(cmr.LuceCMR(), plain, free=[*TWO, "shift_drift_rate"])
    errors, intervals = result.standard_errors, result.intervals(0.9)
    assert np.sqrt(result.covariance.diagonal()).tolist() == list(errors.values())
    assert np.diff(intervals[TWO[0]]) == pytest.approx(2 * 1.65 * errors[TWO[0]], rel=0.01)
    assert result.open == ["shift_drift_rate"]
    assert result.describe("shift_drift_rate") == "open (0 to 1)"
    assert f"{result.model.encoding_drift_rate:.4f} ± {errors[TWO[0]]:.4f}" in repr(result)
    result.save(tmp_path / "fit.json")
    assert json.loads((tmp_path / "fit.json").read_text())["standard_errors"] == errors
    assert FitResult.load(tmp_path / "fit.json").intervals(0.9) == intervals
    with pytest.raises(InputError, match="level must be"):
        result.intervals(90)


def test_an_estimate_on_a_bound_has_a_one_sided_interval(plain):
    result = cmr.fit(cmr.LuceCMR(), plain, free={"encoding_drift_rate": (0.1, 0.6)})
    low, high = result.intervals()["encoding_drift_rate"]
    assert 0.5 < low < high == 0.6
    assert result.describe("encoding_drift_rate").startswith("upper bound")


def test_an_interval_from_a_bound_reaches_as_far_as_the_likelihood_allows():
    # The slope is infinite at a drift rate of 1, where differences would find great precision.
    data = cmr.LuceCMR(recall_drift_rate=1).simulate(cmr.StudyLists(10, 30), seed=0)
    on_bound = 0
    for lists in np.split(np.arange(30), 5):
        result = cmr.fit(cmr.LuceCMR(), data[lists], free=TWO[1], best_of=1)
        if result.model.recall_drift_rate > 0.99:
            on_bound += 1
            assert result.loss_on(data[lists])([result.intervals()[TWO[1]][0]]) > result.loss + 1
    assert on_bound


def test_the_ends_of_a_narrow_interval_are_told_apart(plain):
    result = cmr.fit(cmr.LuceCMR(), plain, free={TWO[0]: (0.75, 0.7502)}, budget=16)
    assert result.describe(TWO[0]) == "open (0.75 to 0.7502)"
    with pytest.raises(InputError, match="unknown free parameter"):
        result.describe(TWO[1])


def test_the_error_of_the_rescored_loss_is_its_spread_over_seeds(plain):
    result = cmr.fit(cmr.LuceCMR(primacy_scale=6), plain, loss="moments", free=TWO)
    spread = np.std([result.score(plain, seed=seed) for seed in range(30)], ddof=1)
    assert 0.4 < result.loss_error / spread < 2


@pytest.mark.parametrize("sem", [0.02, None])
def test_published_curves_fit_with_or_without_standard_errors(sem):
    lists = cmr.StudyLists(8, 300, recall_period=10_000)
    truth = cmr.CMR(semantic_match=0, primacy_scale=3)
    curve = Curve.from_summary("spc", cmr.analysis.spc(truth.simulate(lists, 30, seed=0)).mean, sem)
    result = cmr.fit(cmr.CMR(), lists, measures=[curve], free="primacy_scale")
    assert result.model.primacy_scale == pytest.approx(3, abs=0.4)
    assert result.criterion["chi_square"] == bool(sem)
    assert result.uncertainty.between == ("cells" if sem else "residuals")


@pytest.mark.parametrize("seed", range(2))
def test_one_published_value_is_matched_but_gives_no_standard_errors(seed):
    lists, curve = cmr.StudyLists(6, 200), Curve.from_summary("temporal_factor", 0.7)
    free = ["encoding_drift_rate", "recall_drift_rate"]
    result = cmr.fit(cmr.LuceCMR(), lists, seed=seed, free=free, measures=[curve], repeats=1)
    simulated = result.model.simulate(lists, 200, seed=0)
    assert cmr.analysis.temporal_factor(simulated).mean == pytest.approx(0.7, abs=0.01)
    assert result.uncertainty is None


@pytest.mark.parametrize("optimizer", ["gauss_newton", "cma", "de", "gp"])
def test_every_optimizer_stays_where_the_steps_are_stable(optimizer):
    truth = cmr.CMR(semantic_match=0, inhibition=0.7, time_constant=150)
    data = truth.simulate(cmr.StudyLists(10, 200, recall_period=5000), seed=0)
    settings = {"free": ["inhibition", "leak"], "budget": 80, "repeats": 1, "start": truth}
    assert cmr.fit(truth, data, optimizer, **settings).model.oscillation(10) <= 2
    lifted = cmr.fit(truth, data, optimizer, max_oscillation=None, **settings)
    assert lifted.model.oscillation(10) > 3
    assert "oscillates" in " ".join(lifted.notes)


def test_fixed_values_that_oscillate_are_fitted_with_a_note():
    truth = cmr.CMR(semantic_match=0)
    data = truth.simulate(cmr.StudyLists(40, 50, recall_period=3000), seed=0)
    assert "oscillates" in " ".join(cmr.fit(truth, data, free=TWO, budget=16).notes)


def test_data_that_the_model_cannot_fit_are_said_to_be(plain):
    backward = plain.replace(recalls=np.where(plain.recalls > 0, 9 - plain.recalls, 0))
    result = cmr.fit(cmr.LuceCMR(), backward, loss="moments", free=TWO)
    assert "does not describe these data" in " ".join(result.notes)


@pytest.mark.parametrize("loss", ["moments", "likelihood"])
def test_a_search_that_stops_short_says_so(plain, loss):
    def notes(**options):
        options = {"loss": loss, "free": TWO, "best_of": 1} | options
        return " ".join(cmr.fit(cmr.LuceCMR(), plain, **options).notes)

    assert "stopped short" in notes(start=[0.2, 0.2], budget=4)
    assert "stopped short" not in notes(start=[0.2, 0.2])


def test_differential_evolution_reaches_a_large_likelihoods_maximum():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(8, 20_000), seed=0)
    loss = cmr.LikelihoodLoss(cmr.LuceCMR(), data, free=TWO)
    best = minimize(loss, loss.x, method="Nelder-Mead", bounds=loss.bounds).fun
    assert cmr.fit(cmr.LuceCMR(), data, "de", free=TWO).loss < best + 0.02


def test_differential_evolution_keeps_its_budget_whatever_the_population(plain):
    result = cmr.fit(cmr.LuceCMR(), plain, "de", free=TWO, budget=100, options={"init": "sobol"})
    assert result.evaluations == 96


@pytest.mark.parametrize("model", [cmr.LuceCMR(), cmr.CMR(semantic_match=0)], ids=["luce", "cmr"])
def test_effects_of_items_are_recovered(model):
    rng = np.random.default_rng(0)
    fields = {"emotional": rng.integers(2, size=(600, 10)), "theta": rng.normal(size=(600, 10))}
    effects = {"encoding_strength[emotional=1]": 1.5, "encoding_strength[theta]": 0.15}
    truth = model.replace(**effects)
    data = truth.simulate(subjects(20, 30, 10, fields=fields, recall_period=10_000), seed=0)
    result = cmr.fit(model, data, free=list(effects))
    assert np.abs(z_scores([result], [truth])).max() < 3.5
    lows = [low for low, _ in result.intervals().values()]
    assert lows[0] > 1 and lows[1] > 0


def test_errors_allow_for_one_subject_who_recalls_far_more():
    truth = cmr.LuceCMR(**{"stop_log_odds[subject=0]": -5})
    data = truth.simulate(subjects(20, 15, length=24), seed=0)
    everyone, others = (
        cmr.fit(cmr.LuceCMR(), each, free=STOPS) for each in (data, data[data.subject > 0])
    )
    for name in STOPS:
        moved = others.parameters[name] - everyone.parameters[name]
        assert everyone.standard_errors[name] > abs(moved) / 2 > others.standard_errors[name] / 2


def test_drift_rates_of_ten_subjects_who_differ_are_not_open():
    people = Population(cmr.LuceCMR(), {"stop_probability_growth": 0.08, TWO[0]: 0.05})
    result = cmr.fit(cmr.LuceCMR(), people.simulate(subjects(10, 24, length=16), seed=0), best_of=1)
    assert max(result.standard_errors[name] for name in TWO) < 0.08


def test_six_subjects_are_the_units_and_groups_of_one_population_seldom_differ():
    people, level = Population(cmr.LuceCMR(), {TWO[0]: 0.08}), f"{TWO[0]}[group=1]"
    lists, apart = subjects(6, 48, fields={"group": np.arange(288) // 144}), 0
    for seed in range(12):
        data = people.simulate(lists, seed=seed)
        result = cmr.fit(cmr.LuceCMR(), data, free=[TWO[0], level], best_of=1, threads=1)
        first, second = result.intervals(0.95).values()
        apart += first[1] < second[0] or second[1] < first[0]
    assert result.uncertainty.between == "subjects"
    assert apart <= 1


def test_tic_counts_parameters_as_aic_does_only_when_subjects_are_alike():
    def count(spread):
        data = Population(cmr.LuceCMR(), {TWO[0]: spread}).simulate(subjects(60, 40), seed=0)
        result = cmr.fit(cmr.LuceCMR(), data, free=TWO, best_of=1)
        assert cmr.FitResult.from_dict(result.to_dict()).tic == result.tic
        return result.tic / 2 + result.log_likelihood

    assert count(0) == pytest.approx(2, abs=0.8)
    assert count(0.1) > 6


def test_aic_and_bic_are_withheld_for_an_effect_between_subjects():
    fields = {"group": np.arange(120) // 60, "pace": np.arange(120) % 2}
    data = cmr.LuceCMR().simulate(subjects(12, 10, fields=fields), seed=0)
    within, between = (
        cmr.fit(cmr.LuceCMR(), data, free=[TWO[0], f"{TWO[0]}[{field}=1]"], best_of=1)
        for field in ("pace", "group")
    )
    assert within.aic == 2 * within.loss + 4
    assert between.tic > 2 * between.loss
    for name in ("aic", "bic"):
        with pytest.raises(InputError, match=r"use result\.tic"):
            getattr(FitResult.from_dict(between.to_dict()), name)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_a_function_loss_has_the_errors_of_a_mean_in_any_units(unit):
    class Mean(cmr.CustomModel):
        count: float = cmr.parameter(default=5, search=(0, 10))

    def squared(model, data):
        return (((data.recalls > 0).sum(axis=1) - model.count) / unit) ** 2

    data = cmr.LuceCMR(stop_probability_scale=0.05).simulate(subjects(30, 5), seed=0)
    means = (data.recalls > 0).sum(axis=1).reshape(30, 5).mean(axis=1)
    result = cmr.fit(Mean(), data, loss=squared, budget=400, best_of=1)
    assert result.standard_errors["count"] == pytest.approx(means.std(ddof=1) / 30**0.5, rel=0.02)


def test_a_score_names_lists_in_a_cell_that_was_not_fitted():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(8, fields={"pace": [0, 1, 2] * 40}), seed=0)
    free = ["learning_rate[pace=1]"]
    result = cmr.fit(cmr.LuceCMR(), data.select(pace=[0, 1]), loss="moments", free=free, budget=16)
    with pytest.warns(UserWarning, match="a cell that was not fitted"):
        result.score(data)


@pytest.mark.filterwarnings("error")
def test_a_score_of_the_fitted_data_does_not_warn_of_a_cell_that_the_fit_left_out():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(8, fields={"pace": [0, 1] * 40 + [2]}), seed=0)
    result = cmr.fit(cmr.LuceCMR(), data, loss="moments", free=["learning_rate[pace=1]"], budget=16)
    assert "Left out recall_count[pace=2]" in " ".join(result.notes)
    result.score(data)


def test_published_curves_are_weighted_as_the_data_behind_them():
    data = cmr.LuceCMR().simulate(subjects(20, 10), seed=0)
    counted = make_loss(cmr.LuceCMR(), data, "moments")
    published = [Curve.from_dict(curve.to_dict()) for curve in counted.objective.observed]
    given = make_loss(cmr.LuceCMR(), data.lists, "moments", measures=published)
    assert given(given.x) == pytest.approx(counted(counted.x))


def test_a_value_that_rests_on_one_list_has_the_error_that_its_curvature_gives():
    data = cmr.LuceCMR().simulate(cmr.StudyLists(12, 1), seed=0)
    result = cmr.fit(cmr.LuceCMR(), data, free=TWO[0])
    x, loss = result.model.encoding_drift_rate, result.loss_on(data)
    curvature = loss.batch([[x - 0.01], [x], [x + 0.01]]) @ [1, -2, 1] / 0.01**2
    assert result.standard_errors[TWO[0]] == pytest.approx(curvature**-0.5, rel=0.1)
