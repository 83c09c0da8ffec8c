"""One network and two retrieval rules: accumulators (`CMR`) and a choice rule (`LuceCMR`)."""

from cmr.models.accumulator import CMR, PRESETS
from cmr.models.competition import Competitions, accumulate, race
from cmr.models.conditions import per_condition
from cmr.models.luce import LuceCMR
from cmr.models.model import Model
from cmr.models.parameters import Parameter, parameter
from cmr.models.trace import Trace

MODELS: dict[str, type[Model]] = {model.name: model for model in (CMR, LuceCMR)}

__all__ = [
    "CMR",
    "MODELS",
    "PRESETS",
    "Competitions",
    "LuceCMR",
    "Model",
    "Parameter",
    "Trace",
    "accumulate",
    "parameter",
    "per_condition",
    "race",
]
