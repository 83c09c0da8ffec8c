"""What must hold of CMR2 for every valid parameter and every shape of session."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import cmr
from cmr.limits import MAX_SESSION_ITEMS
from tests.models.cases import random_sessions
from tests.models.test_properties import seeded, values_of

# Past these, most sets would hold some value that is refused as too large for float32.
MOST = {"semantic_scale": 1e3, "primacy_scale": 1e3, "noise": 1e3, "dt": 1e3}
MOST |= {"encoding_strength": 10, "list_support": 10, "source_learning_rate": 10}


@st.composite
def models(draw):
    declared = [each for each in cmr.CMR2.declarations.values() if not each.is_label]
    values = {each.name: draw(values_of(each)) for each in declared}
    values["neutral_source"] = draw(st.sampled_from([None, 0]))
    values["similarity_offset"] = np.clip(values["similarity_offset"], -1, 1)
    values |= {name: min(values[name], most) for name, most in MOST.items()}
    return cmr.CMR2(**values | {"time_constant": max(values["time_constant"], 1)})


def lists_for(model, seed, steps, scale):
    lists = random_sessions(np.random.default_rng(seed), 3)
    similarity = None if lists.similarity is None else scale * lists.similarity
    period = steps * model.dt
    if 10 <= period < 1000:  # which would be taken for seconds
        period = 1000 if steps < 100 else 9
    return lists.replace(similarity=similarity, recall_period=period)


@seeded
@given(
    models(),
    st.integers(0, 1000),
    st.sampled_from([200, 0.5, 1, 2, 3.5]),
    st.sampled_from([1, 0, -1, 1e-300, 1e5]),
)
def test_responses_are_valid_data_and_traces_are_finite(model, seed, steps, scale):
    lists = lists_for(model, seed, steps, scale)
    simulated = model.simulate(lists, repeats=2, seed=0)
    assert simulated.replace().fingerprint() == simulated.fingerprint()
    made = simulated.recalls != 0
    assert (made.sum(axis=1) <= (model.max_outputs or 2 * simulated.list_length + 10)).all()
    assert (np.diff(simulated.times, prepend=0)[made] > 0).all()
    assert (simulated.times < lists.recall_period).all()
    assert (simulated.rejected is not None) == model.externalized
    for code in range(6):
        own = simulated[simulated.lists.sessions == code]
        assert np.isin(own.recalled[own.recalls != 0], own.presented[own.lists.studied]).all()

    trace = model.trace(simulated, -1)
    assert np.isfinite(trace.support).all()
    assert 0 <= trace.context_length <= 1 + 1e-9
    assert model.drift_on_timeout or abs(trace.context_length - 1) < 1e-9
    match = trace.match[trace.winners >= 0]
    assert (
        (match >= 0) & (match <= 1 + model.list_support + model.source_match_weight + 1e-9)
    ).all()


def test_the_shortest_and_longest_sessions():
    model = cmr.CMR2(dt=250, authors_limits=True)
    one = model.simulate(cmr.StudyLists(presented=[[7]], recall_period=60_000), seed=0)
    assert one.recalled.tolist() == [[7]]
    words = np.arange(MAX_SESSION_ITEMS).reshape(-1, 10)
    most = model.simulate(cmr.StudyLists(presented=words, recall_period=30_000), seed=0)
    assert 3 < (most.recalls[-100:] > 0).sum() / 100 < 7
