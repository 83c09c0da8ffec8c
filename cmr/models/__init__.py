"""The models: `CMR` and `LuceCMR`, which share a network, and `CMR2`, which runs sessions."""

from cmr.models.accumulator import CMR, PRESETS
from cmr.models.cmr2 import CMR2
from cmr.models.competition import Competitions, accumulate, race
from cmr.models.conditions import per_condition
from cmr.models.custom import CustomModel
from cmr.models.luce import LuceCMR
from cmr.models.model import Model
from cmr.models.network import Trace
from cmr.models.parameters import Parameter, parameter
from cmr.models.plan import Plan
from cmr.models.sessions import SessionTrace

__all__ = [
    "CMR",
    "CMR2",
    "PRESETS",
    "Competitions",
    "CustomModel",
    "LuceCMR",
    "Model",
    "Parameter",
    "Plan",
    "SessionTrace",
    "Trace",
    "accumulate",
    "parameter",
    "per_condition",
    "race",
]
