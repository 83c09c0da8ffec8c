"""Fits of CMR2, whose unit is the session."""

import numpy as np
import pytest

import cmr
from cmr.fitting import make_loss
from cmr.fitting.uncertainty import sampling_units

QUICK = cmr.CMR2(dt=250, semantic_scale=0)


def sessions(n_subjects, n_sessions):
    count = n_subjects * n_sessions
    return cmr.StudyLists(
        presented=np.tile(np.arange(80).reshape(10, 8), (count, 1)),
        subject=np.arange(n_subjects).repeat(10 * n_sessions),
        fields={"session": np.arange(10 * count) // 10 % n_sessions},
        recall_period=20_000,
    )


def test_known_values_are_recovered():
    truth = {
        "encoding_drift_rate": 0.65,
        "noise": 0.3,
        "recall_drift_rate": 0.4,
    }
    data = QUICK.replace(**truth).simulate(sessions(30, 5), seed=1)
    result = cmr.fit(QUICK, data, free=list(truth), budget=300)
    for name, value in truth.items():
        error = result.standard_errors[name]
        assert abs(result.parameters[name] - value) < 3 * error
        assert abs(QUICK.value(name) - value) > 4 * error
    assert cmr.FitResult.from_dict(result.to_dict()).model == result.model


@pytest.mark.parametrize(
    ("n_subjects", "n_sessions", "between", "units"),
    [(8, 2, "subjects", 8), (2, 5, "sessions", 10), (1, 3, "lists", 30)],
)
def test_standard_errors_keep_sessions_whole(n_subjects, n_sessions, between, units):
    found = sampling_units(sessions(n_subjects, n_sessions), QUICK)
    assert (found.between, found.size) == (between, units)


def test_the_moments_take_in_errors_and_times():
    data = QUICK.replace(threshold_boost=2).simulate(sessions(10, 1), seed=0)
    loss = make_loss(QUICK, data)
    names = {each.name for each in loss.objective.measures}
    assert {"prior_list_intrusions", "intrusion_recency", "repetitions", "irt"} <= names
    assert "extra_list_intrusions" not in names
    assert "time_constant" in loss.names and "semantic_scale" not in loss.names
    assert "time_constant" not in make_loss(QUICK, data.replace(times=None)).names
