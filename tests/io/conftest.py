import pytest
from scipy.io import savemat

from tests.io.samples import TABLE, written


@pytest.fixture
def table(tmp_path):
    return written(tmp_path / "table.csv", TABLE)


@pytest.fixture
def mat(tmp_path):
    def write(variables, name="data.mat", **options):
        savemat(tmp_path / name, variables, **options)
        return tmp_path / name

    return write
