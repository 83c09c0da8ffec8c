import numpy as np
import pytest

import cmr

FREE = ["encoding_drift_rate", "recall_drift_rate"]
QUICK = {"free": FREE, "budget": 96}
DRIFTS = {"a": 0.4, "b": 0.6, "c": 0.8}


def lists_of(subjects, each, length=8):
    subject = np.repeat(subjects, each)
    session = np.arange(len(subject)) % 2 + 1
    return cmr.StudyLists(length, subject=subject, fields={"session": session})


@pytest.fixture(scope="session")
def group():
    """Eight subjects who all follow LuceCMR's defaults."""
    return cmr.LuceCMR().simulate(lists_of(range(8), 30), seed=0)


@pytest.fixture(scope="session")
def unlike():
    """Three subjects, each with their own drift rate."""
    drifts = {f"encoding_drift_rate[subject={name}]": value for name, value in DRIFTS.items()}
    return cmr.LuceCMR(**drifts).simulate(lists_of(list(DRIFTS), 600), seed=0)
