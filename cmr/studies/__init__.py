"""Many fits or simulations that answer one question, on one machine or a cluster."""

from cmr.studies.batch import BatchSimulator, Simulations
from cmr.studies.comparison import ModelComparison, compare
from cmr.studies.groups import GroupFits, fit_each
from cmr.studies.recovery import Recovery, recover
from cmr.studies.resampling import Bootstrap, bootstrap
from cmr.studies.runner import Runner, Study
from cmr.studies.sweeps import Sweep, sweep

__all__ = [
    "BatchSimulator",
    "Bootstrap",
    "GroupFits",
    "ModelComparison",
    "Recovery",
    "Runner",
    "Simulations",
    "Study",
    "Sweep",
    "bootstrap",
    "compare",
    "fit_each",
    "recover",
    "sweep",
]
