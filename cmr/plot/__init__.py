"""Plots of the measures. Each takes and returns matplotlib axes.

Every measure in `cmr.analysis.MEASURES` has a plot of the same name here.
"""

from collections.abc import Callable
from typing import Any

from cmr.analysis import MEASURES
from cmr.plot import curves, studies
from cmr.plot.curves import curve, overview
from cmr.plot.teaching import context, m_cf, m_fc, race

__all__ = ["context", "curve", "m_cf", "m_fc", "overview", "race", "studies"]
__all__ += MEASURES


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in MEASURES:
        raise AttributeError(f"module 'cmr.plot' has no attribute {name!r}")
    return globals().setdefault(name, curves.plotter(name))


def __dir__() -> list[str]:
    return __all__
