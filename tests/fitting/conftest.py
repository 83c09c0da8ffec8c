import numpy as np
import pytest

import cmr


@pytest.fixture(scope="session")
def design():
    """Four subjects with 30 lists of ten words each, half of them with two sources."""
    rng = np.random.default_rng(0)
    mixed = np.arange(120) % 2
    return cmr.StudyLists(
        presented=[rng.permutation(60)[:10] for _ in mixed],
        source=mixed[:, None] * (np.arange(10) // 3 % 2),
        subject=np.arange(120) // 30,
        similarity=rng.gamma(1, 0.1, (60, 60)),
        recall_period=10_000,
        fields={"list_type": mixed, "condition": rng.integers(1, 3, (120, 10))},
    )


@pytest.fixture(scope="session")
def data(design):
    return cmr.CMR().simulate(design, seed=5)[:]


@pytest.fixture(scope="session")
def plain():
    """No sources and no similarities."""
    return cmr.LuceCMR().simulate(cmr.StudyLists(8, 300), seed=6)
