"""What a fit of CMR2 does by default, and its samples of sessions."""

import numpy as np
import pytest

import cmr
from cmr.fitting import SquaredError, make_loss
from cmr.notes import of_kind

PEOPLE = cmr.CMR2(dt=100, list_support=0.3, inhibition=0.2, leak=0.08, support_learning_rate=0.55)
LAYER = {"source_drift_rate", "source_learning_rate"}


def design(n_subjects, n_lists=6, length=6, **more):
    words = np.arange(n_lists * length).reshape(n_lists, length)
    return cmr.StudyLists(
        presented=np.tile(words, (n_subjects, 1)),
        subject=np.arange(n_subjects).repeat(n_lists),
        recall_period=8000,
        **more,
    )


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    more = {"source": rng.integers(2, size=(72, 6)), "similarity": rng.uniform(0, 0.5, (40, 40))}
    return PEOPLE.simulate(design(12, **more), seed=0)


def departed(loss):
    return {name for note in of_kind(loss.notes, "departure") for name in note.names}


def measured(loss):
    return {each.name for each in loss.objective.measures}


def test_every_change_from_the_paper_is_listed(data):
    loss, paper = make_loss(cmr.CMR2(), data), make_loss(cmr.CMR2(), data, free="published")
    assert (loss.model.dt, loss.model.max_competitors, loss.model.max_outputs) == (100, 48, 12)
    assert {"list_support", "start_delay", *LAYER} <= {*loss.names}
    fixed = loss.model.parameters.keys() - loss.names
    changed = {name for name in fixed if loss.model.value(name) != paper.model.value(name)}
    assert departed(loss) == changed | {*loss.names} ^ {*paper.names}


def test_published_fits_the_papers_model(data):
    loss = make_loss(cmr.CMR2(), data, free="published")
    assert loss.model == cmr.CMR2(max_competitors=40) and not departed(loss)
    assert loss.names == [name for name, each in cmr.CMR2.declarations.items() if each.free]


def test_the_users_choices_stand(data):
    model = cmr.CMR2(dt=20, support_learning_rate=0.7, similarity_offset=0).hold("list_support")
    assert make_loss(model, data).model.list_support == 0
    loss = make_loss(
        model.hold(list_support=0.2),
        data,
        free=["default", "inhibition"],
        bounds={"context_threshold": (0, 0.2)},
    )
    assert {"inhibition", "context_threshold"} <= {*loss.names}
    for name in ("dt", "support_learning_rate", "similarity_offset"):
        assert loss.model.value(name) == model.value(name)


@pytest.mark.parametrize(("model", "length"), [(cmr.CMR2(), 60), (cmr.CMR2(dt=400), 6)])
def test_long_lists_and_long_steps_can_be_stable(model, length):
    data = PEOPLE.simulate(design(8, 2, length), seed=0).replace(times=None)
    loss = make_loss(model, data)
    assert loss.model.max_competitors > length
    assert loss.model_at([low for low, _ in loss.bounds]).oscillation(length) < 2


def test_source_measures_are_fitted_only_with_the_layer(data):
    of_sources = {"source_factor", "train_crp", "source_crp"}
    assert of_sources <= measured(make_loss(cmr.CMR2(), data))
    assert of_sources <= measured(make_loss(cmr.CMR2(), data, free=LAYER))
    without = [
        make_loss(cmr.CMR2(), data, free="published"),
        make_loss(cmr.CMR2().hold("source_learning_rate"), data),
        make_loss(cmr.CMR2(), data.replace(source=None)),
    ]
    for loss in without:
        assert not of_sources & measured(loss) and not LAYER & {*loss.names}
        assert not loss.model.learn_after_context_update


def test_a_saved_fit_centres_similarities_as_the_fit_did(data, tmp_path):
    result = cmr.fit(cmr.CMR2(neutral_source=0), data, budget=4, repeats=1)
    result.save(tmp_path / "fit.json")
    saved = cmr.FitResult.load(tmp_path / "fit.json").model
    mean = data.similarity[:36, :36][~np.eye(36, dtype=bool)].mean()
    assert saved == result.model and saved.similarity_offset == pytest.approx(mean, abs=1e-4)
    centred = data.replace(similarity=data.similarity - saved.similarity_offset)
    by_hand = saved.replace(similarity_offset=0)
    assert saved.trace(data, 3).support == pytest.approx(by_hand.trace(centred, 3).support)
    assert make_loss(saved, data).names == result.free


def test_the_search_starts_from_typical_values_within_the_bounds(data):
    def start(**options):
        return cmr.fit(cmr.CMR2(), data, budget=4, repeats=1, **options).search["start"]

    usual = start(bounds={"noise": (0.1, 0.3)}, start={"leak": 0.2})
    assert (usual["list_support"], usual["noise"], usual["leak"]) == (0.3, 0.3, 0.2)
    assert start(start="middle")["list_support"] == 0.5


def test_a_stored_fit_keeps_the_authors_limits(data):
    record = cmr.fit(cmr.CMR2(), data, free=["noise"], budget=4, repeats=1).to_dict()
    assert not cmr.FitResult.from_dict(record).model.authors_limits
    del record["parameters"]["authors_limits"]
    record["parameters"]["max_competitors"] = None
    stored = cmr.FitResult.from_dict(record).model
    assert stored.trace(data).competitors[0].sum() == 24
    assert stored.simulate(data, seed=0).recalls.shape[1] == 6


@pytest.fixture(scope="module")
def many():
    """Interleaved sessions. One has a rare cue."""
    lists = design(500, fields={"cue": np.where(np.arange(3000) == 999, "rare", "usual")})
    return PEOPLE.simulate(lists[np.arange(3000).reshape(-1, 2, 6).swapaxes(1, 2).ravel()], seed=0)


def test_every_sample_holds_every_condition(many):
    loss = cmr.CurveLoss(PEOPLE, many, free=["noise[cue=rare]"], measures="recall_count")
    for seed in range(10):
        sample = loss.resampled(seed, 0.05)
        assert sample.objective.share < 0.02
        first, second = sample.summaries([[0.0], [3.0]])
        assert first != second
    assert loss.batch([[0.1], [0.5]]).tolist() == [loss([0.1]), loss([0.5])]


def test_a_sample_is_an_unbiased_part_of_the_whole(many, monkeypatch):
    measures = ["spc", "prior_list_intrusions", "first_recall_time"]
    auto, whole = (SquaredError(PEOPLE, many, n, measures=measures) for n in ("auto", 1))
    assert (auto.share, whole.share) == (pytest.approx(1 / 3), 1)
    expected = whole.resampled(1).summaries(PEOPLE.vector[None])[0]
    assert auto.resampled(1, 3.1).summaries(PEOPLE.vector[None])[0].tolist() == expected.tolist()
    found = np.vstack([auto.resampled(k, 0.3).summaries(PEOPLE.vector[None]) for k in range(30)])
    error = found.std(axis=0) * np.sqrt(1 / 30 + 1 / 10)
    assert (np.abs(found.mean(axis=0) - expected) <= 4 * error).all()
    monkeypatch.setattr("cmr.fitting.simulated_cells._ITEMS_PER_BLOCK", 200)
    assert auto.resampled(0, 0.3).summaries(PEOPLE.vector[None])[0].tolist() == found[0].tolist()


def test_compare_finds_that_list_support_is_needed():
    data = PEOPLE.simulate(design(24, length=10), seed=0)
    models = {"with": PEOPLE, "without": PEOPLE.hold(list_support=0)}
    free = ["list_support", "noise"]
    found = cmr.studies.compare(models, data, 2, free=free, budget=60, repeats=2, jobs=1)
    table = found.to_frame()
    assert not found.failures and table["model"].tolist() == ["with", "without"]
    assert table["difference"].iloc[1] > 2 * table["difference_se"].iloc[1]


def test_partial_pooling_orders_subjects_by_their_list_support():
    truth = np.linspace(0.1, 0.7, 6)
    own = {f"list_support[subject={k}]": value for k, value in enumerate(truth)}
    data = PEOPLE.replace(**own).simulate(design(6, 12, 10), seed=0)
    options = {"free": ["list_support"], "budget": 60, "jobs": 1}
    pooled = cmr.studies.fit_each(PEOPLE, data, pooling="partial", **options)
    assert not pooled.failures
    assert np.corrcoef(pooled.to_frame()["list_support"], truth)[0, 1] > 0.9
