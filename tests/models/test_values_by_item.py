"""Levels and slopes, on fields of lists and of items."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cmr
from cmr.fitting import ParameterSpace, read_config
from cmr.models import per_condition
from tests import oracle
from tests.models.cases import list_of, random_lists, random_network

both_equations = pytest.mark.parametrize("equations", ["published", "assignment"])
both_models = pytest.mark.parametrize(
    "model", [cmr.CMR(semantic_scale=0, max_steps=60), cmr.LuceCMR()], ids=["CMR", "LuceCMR"]
)


def with_fields(rng, n_lists, repeats_words):
    data = random_lists(rng, n_lists, 20)
    theta = np.where(
        rng.random(data.source.shape) < 0.1, np.nan, rng.normal(size=data.source.shape)
    )
    fields = {
        "emotional": rng.integers(2, size=theta.shape),
        "theta": theta,
        "block": rng.integers(2, size=n_lists),
        "hour": rng.normal(size=n_lists),
    }
    data = data.replace(
        fields=fields, presented=np.fmod(data.presented, 15 if repeats_words else 99)
    )
    return data.replace(recalls=[list(dict.fromkeys(row[row > 0])) for row in data.recalls])


def random_effects(rng):
    effects = {"recall_drift_rate[hour]": 0.2, "primacy_scale[hour,block=1]": 0.5}
    for name in oracle.BY_ITEM:
        effects[f"{name}[emotional=1,block=0]"] = rng.choice([0, 1, rng.random()])
        effects[f"{name}[theta]"] = rng.normal(0, 0.3)
        effects[f"{name}[hour]"] = rng.normal(0, 0.3)
    return effects


def values_of(model, data, index):
    """One list's parameters, worked out from the names of `random_effects`."""
    p, n = dict(model.parameters), data.list_length[index]
    hour, block = data.fields["hour"][index], data.fields["block"][index]
    is_item = np.arange(data.lists.width) < data.list_length[:, None]
    mean = np.nanmean(data.fields["theta"][is_item])
    theta = np.nan_to_num(data.fields["theta"][index, :n], nan=mean)
    special = (data.fields["emotional"][index, :n] == 1) & (block == 0)
    for name in oracle.BY_ITEM:
        value = np.where(special, p[f"{name}[emotional=1,block=0]"], p[name])
        value = value + p[f"{name}[theta]"] * theta + p[f"{name}[hour]"] * hour
        p[name] = np.clip(value, 0, None if name == "encoding_strength" else 1)
        assert_allclose(model.values_on(name, data.lists)[index, :n], p[name], atol=1e-15)
    p["recall_drift_rate"] = np.clip(p["recall_drift_rate"] + 0.2 * hour, 0, 1)
    p["primacy_scale"] = max(0, p["primacy_scale"] + 0.5 * hour * block)
    if "leak[hour]" in p:
        p["leak"] = max(0, p["leak"] + p["leak[hour]"] * hour)
    return p


@both_equations
@pytest.mark.parametrize("repeats_words", [False, True])
def test_likelihood_and_trace_match_the_oracle(equations, repeats_words):
    rng = np.random.default_rng(0)
    for _ in range(8):
        data = with_fields(rng, 12, repeats_words)
        model = cmr.LuceCMR(**random_network(rng, equations), **random_effects(rng))
        for index, ours in enumerate(model.log_likelihood(data)):
            p, (source, similarity, recalls) = values_of(model, data, index), list_of(data, index)
            words = data.presented[index, : len(source)]
            expected = oracle.log_likelihood(p, source, similarity, recalls, words)
            assert ours == pytest.approx(expected, abs=1e-9)
            support = oracle.Network(p, source, similarity, words).support
            assert_allclose(model.trace(data, index).support[0], support, atol=1e-9)


@both_equations
def test_without_noise_the_accumulators_recall_as_the_oracle_does(equations):
    rng = np.random.default_rng(1)
    data, n_recalls = with_fields(rng, 30, False), 0
    for _ in range(4):
        values = random_network(rng, equations) | random_effects(rng) | {"leak[hour]": 0.1}
        model = cmr.CMR(**values | {"semantic_scale": 1.5}, noise=0, max_steps=40, dt=50)
        simulated = model.simulate(data, seed=0)
        for index, row in enumerate(simulated.recalls):
            source, similarity, _ = list_of(data, index)
            ours = row[row > 0].tolist()
            p = values_of(model, data, index)
            recalls, times = oracle.simulate(p, source, similarity, None, rng, ties=ours)
            assert ours == recalls
            assert_array_equal(simulated.times[index, : len(times)], times)
            n_recalls += len(recalls)
    assert n_recalls > 100


@both_models
@both_equations
@pytest.mark.parametrize("name", oracle.BY_ITEM)
def test_a_level_that_covers_every_item_is_the_plain_parameter(model, equations, name):
    data = random_lists(np.random.default_rng(2), 30, 12)
    data = data.replace(fields={"kind": np.ones(data.source.shape, dtype=int)})
    plain, level = (
        model.replace(equations=equations, **{n: 0.3}) for n in (name, f"{name}[kind=1]")
    )
    assert_array_equal(
        level.simulate(data, 5, seed=0).recalls, plain.simulate(data, 5, seed=0).recalls
    )
    assert_array_equal(level.trace(data).support, plain.trace(data).support)
    if model.has_likelihood:
        assert_array_equal(level.log_likelihood(data), plain.log_likelihood(data))


@both_models
@pytest.mark.parametrize(
    ("name", "per_item"), [("encoding_strength", True), ("primacy_scale", False)]
)
def test_lists_that_differ_only_in_a_covariate_do_not_share_a_table(model, name, per_item):
    odd = np.arange(200) % 2
    field = odd[:, None].repeat(8, axis=1) if per_item else odd
    lists = cmr.StudyLists(8, 200, fields={"x": field})
    low, high = (
        model.replace(**{name: value}).simulate(lists, seed=0).recalls for value in (0.5, 4.5)
    )
    sloped = model.replace(**{name: 0.5, f"{name}[x]": 4}).simulate(lists, seed=0).recalls
    assert (low != high).any()
    assert_array_equal(sloped, np.where(odd[:, None], high, low))


def test_a_slope_is_searched_on_the_scale_of_its_field():
    lists = cmr.StudyLists(2, 2, fields={"small": [-1, 1], "large": [-100, 100]})
    names = ["learning_rate", "learning_rate[small]", "learning_rate[large]"]
    space = ParameterSpace(cmr.LuceCMR(), lists, names, {"learning_rate": (0.2, 0.6)})
    assert space.bounds == [(0.2, 0.6), (-0.5, 0.5), (-0.005, 0.005)]
    assert space.x.tolist() == [0.4, 0, 0]


def test_slopes_count_toward_oscillation():
    lists = cmr.StudyLists(24, 2, fields={"x": [0, 1]})
    steepest = cmr.CMR(inhibition=0.538).oscillation(24)
    assert cmr.CMR(**{"inhibition[x]": 0.2}).oscillation(24, lists) == pytest.approx(steepest)


def test_names_for_each_combination_of_two_fields():
    lists = cmr.StudyLists([2, 1], fields={"cue": ["a", "b"], "kind": [[1, 2], [2, 0]]})
    assert per_condition("learning_rate", ["cue", "kind"], lists) == [
        "learning_rate[cue=a,kind=1]",
        "learning_rate[cue=a,kind=2]",
        "learning_rate[cue=b,kind=2]",
    ]


def test_a_boost_and_a_slope_are_recovered_from_a_toml_file(tmp_path):
    rng = np.random.default_rng(3)
    fields = {"emotional": rng.integers(2, size=(3000, 12)), "theta": rng.normal(size=(3000, 12))}
    truth = {"encoding_strength[emotional=1]": 1.5, "encoding_drift_rate[theta]": 0.05}
    data = cmr.LuceCMR(**truth).simulate(cmr.StudyLists(12, fields=fields), seed=0)
    (tmp_path / "fit.toml").write_text(f'model = "luce"\nfree = {list(truth)}\n')
    result = cmr.fit(data=data, **read_config(tmp_path / "fit.toml", data))
    result.save(tmp_path / "fit.json")
    fitted = cmr.FitResult.load(tmp_path / "fit.json").model
    assert {name: fitted.value(name) for name in truth} == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(
    ("field", "levels"),
    [
        ("condition", ["load=2,delay=0", "load=4,delay=0"]),
        ("valence, rated", ["low", "high"]),
        ("correct (1=yes)", [0, 1]),
        ("cue", ["it's [new]", 'say "old"']),
    ],
)
def test_any_field_and_level_can_be_named(field, levels):
    lists = cmr.StudyLists(6, fields={field: levels})
    names = per_condition("primacy_scale", field, lists)
    model = cmr.LuceCMR(**dict(zip(names, [5, 9], strict=True)))
    assert sorted(model.values_on("primacy_scale", lists)[:, 0]) == [5, 9]


@pytest.mark.parametrize("slope", [{"time_constant[z]": 200}, {"primacy_scale[z]": 1e14}])
def test_a_slope_cannot_carry_the_support_past_its_limit(slope):
    lists = cmr.StudyLists(10, fields={"z": [-3.0, 1.0]}, recall_period=20_000)
    with pytest.raises(cmr.InputError, match="keep it under"):
        cmr.CMR(semantic_match=0, **slope).simulate(lists, seed=0)
