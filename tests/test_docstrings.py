"""Every exported name has a numpydoc docstring that is well formed."""

import inspect
from pkgutil import resolve_name

import pytest
from numpydoc.validate import Validator, get_doc_object, validate

import cmr
from scripts.public_api import exported

CHECKS = (
    "GL06",  # an unknown section
    "GL07",  # sections out of order
    "GL08",  # no docstring
    "SS01",  # no summary
    "PR02",  # a described parameter does not exist
    "PR10",  # no space before a parameter's colon
)


def public_members(owner):
    """The methods and properties that the package itself defines, as the reference lists them."""
    ours = [each for each in owner.__mro__ if each.__module__.startswith("cmr.")]
    for name in sorted({name for each in ours for name in vars(each) if name[0] != "_"}):
        member = getattr(owner, name)
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_code and ":meta private:" not in (inspect.getdoc(member) or ""):
            yield name


def public_names():
    for module, names in exported().items():
        for name, value in names.items():
            if callable(value):
                yield f"{module}.{name}"
            if inspect.isclass(value):
                yield from (f"{module}.{name}.{member}" for member in public_members(value))


def faults(name):
    doc = Validator(get_doc_object(resolve_name(name)))
    if not doc.raw_doc and inspect.getdoc(doc.obj):
        return []  # An override, which the base class describes.
    return [message for code, message in validate(name)["errors"] if code in CHECKS]


@pytest.mark.parametrize("name", list(public_names()))
def test_a_docstring(name):
    assert not faults(name)


MODELS = [name for name in cmr.__all__ if "CMR" in name]
MEASURES = [f"analysis.{name}" for name in cmr.analysis.MEASURES if name in cmr.analysis.__all__]


@pytest.mark.parametrize("name", MODELS + MEASURES)
def test_a_model_or_measure_has_an_example(name):
    assert ">>>" in inspect.getdoc(resolve_name(f"cmr.{name}"))
