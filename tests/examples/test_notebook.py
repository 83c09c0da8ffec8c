import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import cmr

NOTEBOOK = Path(__file__).parents[2] / "examples" / "polyn2009.ipynb"


@pytest.fixture
def notebook():
    return nbformat.read(NOTEBOOK, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def count_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_it_is_saved_from_one_clean_run(notebook):
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert count_figures(notebook) == sum("plt.show" in c.source for c in code_cells(notebook))
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        assert not re.search(r"/\w+/|\w:\\", text), "an output names a path"


def test_it_runs_on_a_small_budget(notebook, polyn_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CMR_DATA_DIR", str(polyn_folder.parent))
    monkeypatch.setenv("CMR_NOTEBOOK_BUDGET", "48")
    monkeypatch.setenv("PYTHONPATH", str(Path(cmr.__file__).parents[1]))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    saved_figures = count_figures(notebook)

    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    # The user's own "python3" kernel may belong to another environment.
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable
    client.execute(cleanup_kc=True)

    assert count_figures(notebook) == saved_figures
