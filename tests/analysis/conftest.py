import pytest

from tests.analysis.cases import messy_data


@pytest.fixture(scope="session")
def messy():
    return messy_data([1, 2, 7, 12], 120)


@pytest.fixture(scope="session")
def twice():
    """Most of these lists study some word more than once."""
    return messy_data([1, 2, 7, 12], 120, repeated_words=True)
