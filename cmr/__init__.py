"""Simulate, analyse and fit the Context Maintenance and Retrieval model of free recall."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cmr import _kernels
from cmr._version import __version__ as __version__
from cmr.errors import InputError

__path__.append(str(_kernels.BUILDS / _kernels.ACTIVE))
instruction_set: str = _kernels.ACTIVE

if TYPE_CHECKING:
    import cmr.analysis as analysis
    import cmr.plot as plot
    from cmr.data import RecallData, StudyLists, concat, design
    from cmr.fitting import CurveLoss, FitResult, LikelihoodLoss, fit
    from cmr.io import load
    from cmr.models import CMR, CMR2, CustomModel, LuceCMR, accumulate, parameter

__all__ = [
    "CMR",
    "CMR2",
    "CurveLoss",
    "CustomModel",
    "FitResult",
    "InputError",
    "LikelihoodLoss",
    "LuceCMR",
    "RecallData",
    "StudyLists",
    "accumulate",
    "analysis",
    "concat",
    "design",
    "fit",
    "instruction_set",
    "load",
    "parameter",
    "plot",
]

_SUBPACKAGES = {
    "analysis": (),
    "data": ("RecallData", "StudyLists", "concat", "design"),
    "fitting": ("CurveLoss", "FitResult", "LikelihoodLoss", "fit"),
    "io": ("load",),
    "models": ("CMR", "CMR2", "CustomModel", "LuceCMR", "accumulate", "parameter"),
    "plot": (),
    "report": (),
    "studies": (),
}


def __getattr__(name: str) -> Any:
    """Import a subpackage when it is first used, which keeps ``import cmr`` quick."""
    if name in _SUBPACKAGES:
        return import_module(f"cmr.{name}")
    for subpackage, names in _SUBPACKAGES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"cmr.{subpackage}"), name)
            return globals()[name]
    raise AttributeError(f"module 'cmr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBPACKAGES})
