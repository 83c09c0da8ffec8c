"""CMR2 against the authors' code and against the NumPy oracle."""

import numpy as np
import pytest

import cmr
from cmr._kernels import _sessions
from cmr.models.conditions import Conditions
from cmr.models.sessions import kernel_values
from tests import oracle_cmr2 as oracle
from tests.models.cases import golden, random_cmr2, random_sessions


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "case", golden("cmr2-network")["cases"], ids=lambda case: case["note"][:20]
)
def test_the_network_matches_the_authors_code(case):
    lists = cmr.StudyLists(
        presented=[[word - 1 for word in words] for words in case["study"]],
        similarity=case["similarity"] or None,
        recall_period=case["recall_period"],
    )
    model = cmr.CMR2(**case["parameters"])
    races = [
        [(race["winner"] - 1, race["steps"]) for race in each["races"]] for each in case["lists"]
    ]
    for index, expected in enumerate(case["lists"]):
        trace = model.trace(lists, index, races)
        for k, race in enumerate(expected["races"]):
            close(trace.support[k], race["support"])
            close(trace.thresholds[k], race["thresholds"])
            close(trace.match[k], race["match"] if race["winner"] else np.nan)
            assert (trace.words[trace.competitors[k]] + 1).tolist() == sorted(race["competitors"])
        assert (trace.winners[trace.is_output] + 1).tolist() == expected["outputs"]
        assert trace.times[trace.is_output].tolist() == expected["times"]
        close(trace.context_length, expected["context_length"])


@pytest.mark.parametrize(
    "case", golden("cmr2-sources")["cases"], ids=lambda case: case["note"][:20]
)
def test_source_context_matches_its_authors_code(case):
    lists = cmr.StudyLists(
        presented=np.array(case["study"]) - 1,
        source=case["source"],
        similarity=case["similarity"],
        recall_period=1e6,
    )
    model = cmr.CMR2(**case["parameters"])
    races = [[(race["winner"] - 1, 1) for race in each["races"]] for each in case["lists"]]
    for index, expected in enumerate(case["lists"]):
        trace = model.trace(lists, index, races)
        for k, race in enumerate(expected["races"]):
            close(trace.support[k], race["support"])
            close(trace.source_context[k], race["source_context"])
            if race["winner"]:
                close(trace.match[k], race["match"])
                assert trace.is_output[k] == race["said"]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("race", golden("cmr2-race")["races"], ids=lambda race: race["note"][:20])
def test_the_race_matches_the_authors_code(race, shared):
    model = cmr.CMR2(**race["parameters"])
    lists = cmr.StudyLists(presented=[[0]], recall_period=race["time_left"])
    allowed = int(np.ceil(race["time_left"] / model.dt)) - 1
    values = kernel_values(Conditions(model, lists), model.vector[None])[0, 0]
    draws = np.vstack([race["draws"]] * 2)  # more than it may use
    steps, x, winner = _sessions.replay(
        values, race["support"], race["thresholds"], draws, allowed, shared
    )
    assert steps == race["steps"]
    assert (steps + 1) * model.dt == race["elapsed"]
    close(x, race["x"], 2e-5)
    assert winner + 1 in (race["crossed"] or [0])


def by_session(simulated, n_lists):
    """The golden file's measures for each repeat of one session, counted from the arrays."""
    repeats = len(simulated) // n_lists
    each = simulated.replace(subject=simulated.fields["simulated_repeat"])
    found = {
        name: getattr(cmr.analysis, name)(each).by_subject for name in ("spc", "pfr", "lag_crp")
    }
    said = simulated.recalled.reshape(n_lists, repeats, -1)
    earlier = (said[..., None] == said[..., None, :]) & np.tri(said.shape[2], k=-1, dtype=bool)
    new = (said >= 0) & ~earlier.any(axis=3)
    list_of = np.argsort(simulated.presented[::repeats].ravel()) // simulated.lists.width
    lag = np.arange(n_lists)[:, None, None] - list_of[said]
    counts = {
        "recalls": new & (lag == 0),
        "outputs": said >= 0,
        "prior_list_intrusions": new & (lag > 0),
        "repetitions": (said >= 0) & ~new & (lag == 0),
    }
    found |= {name: count.sum(axis=2).mean(axis=0) for name, count in counts.items()}
    by_lag = np.stack([(new & (lag == k))[3:].sum(axis=(0, 2)) for k in (1, 2, 3)], axis=1)
    total = (new & (lag > 0))[3:].sum(axis=(0, 2))
    found["intrusions_by_lag"] = by_lag / (n_lists - 3)
    found["intrusion_recency"] = by_lag[total > 0] / total[total > 0, None]
    times = np.ma.masked_equal(simulated.times.reshape(said.shape), 0)
    found["first_output_time"] = times.min(axis=2).mean(axis=0).data
    found["last_output_time"] = times.max(axis=2).mean(axis=0).data
    return found, (new & (lag < 0)).sum(axis=2).mean()


def test_simulations_match_the_authors_code():
    reference = golden("cmr2-simulation")
    (run,) = reference["runs"]
    vectors = np.array(reference["vectors"])
    lists = cmr.StudyLists(
        presented=np.array(reference["study"]) - 1,
        similarity=vectors @ vectors.T / 1000,
        recall_period=run["recall_period"],
    )
    assert cmr.CMR2(**run["parameters"]) == cmr.CMR2(max_competitors=40, max_outputs=10)
    found, extra_list = by_session(
        cmr.CMR2(max_outputs=10).simulate(lists, repeats=400, seed=0), len(lists)
    )
    assert extra_list < 0.001
    assert found.keys() | {"extra_list_intrusions"} == run["measures"].keys()
    for name, values in found.items():
        expected = run["measures"][name]
        values = values[..., ~np.isnan(values).all(axis=0)] if values.ndim == 2 else values
        error = np.hypot(expected["se"], np.nanstd(values, axis=0) / np.sqrt(len(values)))
        assert (np.abs(np.nanmean(values, axis=0) - expected["mean"]) < 4 * error).all(), name


def study_of(lists):
    return [row[row >= 0] for row in lists.presented]


def oracle_of(model, lists):
    sources = [row[:n] for row, n in zip(lists.source, lists.list_length, strict=True)]
    return oracle.Session(model.parameters, study_of(lists), lists.similarity, sources)


@pytest.mark.parametrize("seed", range(60))
def test_a_trace_matches_the_oracle(seed):
    rng = np.random.default_rng(seed)
    model, lists = random_cmr2(rng), random_sessions(rng, 1)
    session = oracle_of(model, lists)
    races = []
    for index, words in enumerate(study_of(lists)):
        session.study(words, lists.recall_period)
        own, expected = [], []
        while not session.is_over:
            word = rng.choice(session.words) if rng.random() < 0.85 else -1
            own.append((word, int(rng.integers(1, 12))))
            expected.append((session.support, session.thresholds, session.conclude(*own[-1])))
        races.append(own)
        trace = model.trace(lists, index, races)
        support, thresholds, match = map(np.array, zip(*expected, strict=True))
        close(trace.support, support)
        close(trace.thresholds, thresholds)
        close(trace.match, match)
        close(trace.context_length, np.linalg.norm(session.t))
        assert trace.winners[trace.is_output].tolist() == session.outputs
        assert trace.times[trace.is_output].tolist() == session.times
        for values, competes in zip(np.float32(trace.support), trace.competitors, strict=True):
            largest = np.argsort(values, kind="stable")[-session.n_competitors :]
            assert np.flatnonzero(competes).tolist() == sorted(largest)


def test_values_by_item_match_the_oracle():
    rng = np.random.default_rng(0)
    theta = rng.normal(size=(3, 5))
    lists = cmr.StudyLists(
        presented=rng.integers(12, size=(3, 5)),
        source=rng.integers(2, size=(3, 5)),
        fields={"theta": theta},
        recall_period=9000,
    )
    levels = {"encoding_strength[source=1]": 1.7, "source_learning_rate[source=0]": 0.1}
    model = cmr.CMR2(source_drift_rate=0.6, source_learning_rate=0.4, list_support=0.2, noise=0)
    model = model.replace(**levels, **{"encoding_drift_rate[theta]": 0.05})
    session, simulated = oracle_of(model, lists), model.simulate(lists, seed=0)
    for index, words in enumerate(lists.presented):
        by_item = [
            {
                "encoding_drift_rate": model.encoding_drift_rate + 0.05 * signal,
                "encoding_strength": [1, 1.7][source],
                "source_learning_rate": [0.1, 0.4][source],
            }
            for signal, source in zip(theta[index], lists.source[index], strict=True)
        ]
        session.study(words, lists.recall_period, by_item)
        close(model.trace(simulated, index).support[0], session.support)
        assert session.recall_without_noise() and session.outputs
        assert simulated.recalled[index, simulated.recalls[index] != 0].tolist() == session.outputs


def test_a_faint_source_context_is_still_a_neutral_words_input():
    lists = cmr.StudyLists(presented=[range(300)], source=[[1] + [0] * 299], recall_period=1e4)
    model = cmr.CMR2(source_drift_rate=0.99, neutral_source=0, learn_after_context_update=True)
    faded, reinstated = model.trace(lists, 0, [[(299, 1), (-1, 0)]]).source_context[:, 0]
    assert 0 < faded < 1e-200
    assert reinstated == pytest.approx(0.99)


def test_simulations_without_noise_match_the_oracle():
    """Each session is followed until the oracle meets a race that rounding could decide."""
    rng, compared = np.random.default_rng(0), 0
    for _ in range(40):
        model = random_cmr2(rng, interior=True).replace(noise=0, leak=0.05, inhibition=0.02)
        lists = random_sessions(rng, 3).replace(recall_period=20_000)
        simulated = model.simulate(lists, seed=0)
        for own in (simulated[lists.sessions == code] for code in range(3)):
            session = oracle_of(model, own)
            for index, words in enumerate(study_of(own)):
                session.study(words, lists.recall_period)
                if not session.recall_without_noise():
                    break
                said = own.recalls[index] != 0
                assert own.recalled[index, said].tolist() == session.outputs
                assert own.times[index, said].tolist() == session.times
                if model.externalized:
                    assert own.rejected[index, said].tolist() == session.rejected
                compared += len(session.outputs)
    assert compared > 300


@pytest.mark.parametrize("externalized", [False, True])
def test_noisy_simulations_match_the_oracle(externalized):
    rng = np.random.default_rng(0)
    model = cmr.CMR2.preset("L13").replace(
        dt=250, interlist_drift_rate=0.6, externalized=externalized, max_competitors=7, noise=0.5
    )
    study, similarity = np.array([[0, 1, 2, 1], [3, 4, 0, 5], [6, 7, 8, 9]]), rng.random((10, 10))
    lists = cmr.StudyLists(presented=study, similarity=similarity, recall_period=6000)
    simulated = model.simulate(lists, repeats=5000, seed=0)
    said = simulated.recalled.reshape(3, 5000, -1, 1) == np.arange(10)
    rejected = simulated.rejected.reshape(3, 5000, -1) if externalized else said[..., 0] & False
    ours = np.dstack([said.sum(axis=2), rejected.sum(axis=2)]).swapaxes(0, 1)
    theirs = np.array(
        [
            [
                [*np.bincount(outputs, minlength=10), sum(marks)]
                for outputs, _, marks in oracle.simulate(
                    model.parameters, study, similarity, 6000, rng
                )
            ]
            for _ in range(300)
        ]
    )
    error = (ours.std(axis=0) + 0.02) * np.sqrt(1 / 5000 + 1 / 300)
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 4 * error).all()
