import numpy as np
import pytest

import cmr
from cmr.compat.jaxcmr import load_data

TRUTHS = {
    3: {"encoding_drift_rate": 0.5, "recall_drift_rate": 0.9, "primacy_scale": 6.0},
    8: {"encoding_drift_rate": 0.85, "recall_drift_rate": 0.6, "primacy_scale": 1.0},
}
LENGTH, POOL = 8, 30


def generate(lists_each):
    """Each subject of TRUTHS in turn, on lists of words in two categories."""
    rng = np.random.default_rng(0)
    blank = cmr.StudyLists(list_length=LENGTH, n_lists=lists_each)
    recalls = [cmr.LuceCMR(**TRUTHS[each]).simulate(blank, seed=each).recalls for each in TRUTHS]
    count = len(TRUTHS) * lists_each
    return cmr.RecallData(
        np.vstack(recalls),
        presented=rng.random((count, POOL)).argsort(axis=1)[:, :LENGTH],
        subject=np.repeat(list(TRUTHS), lists_each),
        fields={"condition": rng.integers(1, 3, (count, LENGTH))},
    )


@pytest.fixture(scope="session")
def lists():
    return generate(30)


@pytest.fixture(scope="session")
def data(lists, tmp_path_factory):
    path = tmp_path_factory.mktemp("jaxcmr") / "data.h5"
    cmr.io.save(lists, path)
    return load_data(path)


@pytest.fixture
def trial_mask(data):
    return np.ones(len(data["recalls"]), dtype=bool)
