"""Write docs/reference/ before each build: a page for each public module, and the examples."""

import ast
import inspect
import shutil
from pathlib import Path

from scripts.public_api import exported

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs" / "reference"
BUILTIN_BASES = "object, dict, tuple, BaseException"


def heading(text, rule):
    return f"{text}\n{rule * len(text)}\n"


def entry(name, value):
    if inspect.isclass(value):
        return f".. autoclass:: {name}\n   :members:\n   :inherited-members: {BUILTIN_BASES}\n"
    if inspect.isroutine(value):
        return f".. autofunction:: {name}\n"
    return f".. autodata:: {name}\n   :no-value:\n"


def module_page(module, names):
    documented = [name for name, value in names.items() if callable(value)]
    summary = ".. autosummary::\n   :nosignatures:\n\n" + "".join(f"   {n}\n" for n in documented)
    entries = (entry(name, value) for name, value in names.items())
    # Not indexed, or `data` in a docstring would link to the module cmr.data.
    about = f".. automodule:: {module}\n   :no-index:\n\n.. currentmodule:: {module}\n"
    return "\n".join([heading(module, "="), about, summary, *entries])


def examples_page():
    parts = [heading("Example scripts", "=")]
    for script in sorted(ROOT.glob("examples/*.py")):
        about = ast.get_docstring(ast.parse(script.read_text(encoding="utf-8")))
        code = f".. literalinclude:: /examples/{script.name}\n"
        parts += [heading(script.name, "-"), about.split("\n\n")[0] + "\n", code]
    return "\n".join(parts)


def write_pages(app, config):
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    pages = {module: module_page(module, names) for module, names in exported().items()}
    for name, text in (pages | {"examples": examples_page()}).items():
        (FOLDER / f"{name}.rst").write_text(text, encoding="utf-8")


def setup(app):
    app.connect("config-inited", write_pages)
