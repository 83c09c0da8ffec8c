"""Every parameter of both models, declared once."""

from dataclasses import replace
from typing import Any

from cmr.limits import MAX_STEPS
from cmr.models.parameters import ANY, NOT_NEGATIVE, POSITIVE, RATE, Parameter, Range, Value

ACCUMULATOR: dict[str, Parameter] = {}
LUCE: dict[str, Parameter] = {}


def _free(default: float, low: float, high: float, warp: int = 1) -> dict[str, Any]:
    search = (float(low), float(high))
    return {"default": float(default), "search": search, "free": True, "warp": warp}


def _held(default: float, low: float, high: float) -> dict[str, Any]:
    """Not fitted by default, but with a range to search when it is named as free."""
    return _free(default, low, high) | {"free": False}


def _setting(default: Value, *choices: str) -> dict[str, Any]:
    return {"default": default, "choices": choices}


def _declare(
    name: str,
    symbol: str,
    meaning: str,
    valid: Range = RATE,
    *,
    accumulator: dict[str, Any] | None = None,
    luce: dict[str, Any] | None = None,
) -> None:
    shared = Parameter(name, symbol, meaning, 0.0, valid)
    for table, particulars in ((ACCUMULATOR, accumulator), (LUCE, luce)):
        if particulars:
            table[name] = replace(shared, **particulars)


# fmt: off
_declare("encoding_drift_rate", "β_enc", "Temporal drift toward each studied item",
         accumulator=_free(0.77, 0.1, 1), luce=_free(0.75, 0, 1))
_declare("recall_drift_rate", "β_rec", "Temporal drift toward each recalled item's context",
         accumulator=_free(0.51, 0.1, 1), luce=_free(0.85, 0, 1))
_declare("source_drift_rate", "β_source", "Drift of source context, at study and recall",
         accumulator=_free(0.59, 0.1, 1), luce=_free(0, 0, 1))
_declare("shift_drift_rate", "d", "Temporal drift caused by a change of source",
         accumulator=_free(0.77, 0, 1), luce=_free(0, 0, 1))
_declare("source_learning_rate", "L_sw", "Strength of source context as a cue", NOT_NEGATIVE,
         accumulator=_free(0.129, 0, 1), luce=_free(0, 0, 5, warp=3))
_declare("learning_rate", "γ_FC", "Share of learned context in what an item reinstates",
         accumulator=_free(0.898, 0.1, 1), luce=_free(0.4, 0, 1))
_declare("semantic_scale", "s", "Support between items per unit of similarity", NOT_NEGATIVE,
         accumulator=_free(2.78, 0, 4), luce=_free(0, 0, 10, warp=3))
_declare("primacy_scale", "φ_s", "Extra learning of the first item", NOT_NEGATIVE,
         accumulator=_free(1.07, 0, 5), luce=_free(2, 0, 20, warp=2))
_declare("primacy_decay", "φ_d", "Decay of that extra over positions", NOT_NEGATIVE,
         accumulator=_free(0.98, 0.1, 2), luce=_free(0.8, 0, 5))
_declare("start_drift_rate", "β_start", "Drift back to the list's start before recall",
         accumulator=_held(0, 0, 1), luce=_free(0.25, 0, 1))
_declare("shared_support", "α", "Uniform support between different items", NOT_NEGATIVE,
         accumulator=_held(0, 0, 1), luce=_free(0.05, 0, 10, warp=3))
_declare("item_support", "δ", "Support of an item by its own context unit", NOT_NEGATIVE,
         accumulator=_held(0, 0, 2), luce=_free(0.3, 0, 10, warp=3))
_declare("distractor_drift_rate", "β_dist", "Temporal drift by a distractor before each item",
         accumulator=_held(0, 0, 1), luce=_held(0, 0, 1))
_declare("retention_drift_rate", "β_ret", "Temporal drift between study and recall",
         accumulator=_held(0, 0, 1), luce=_held(0, 0, 1))
_declare("learn_after_context_update", "", "Whether an item is bound to the context it has moved",
         accumulator=_setting(True), luce=_setting(True))
_declare("equations", "", "The paper's equations, or the course handout's",
         accumulator=_setting("published", "published", "assignment"),
         luce=_setting("published", "published", "assignment"))

_declare("leak", "κ", "Decay of each accumulator", NOT_NEGATIVE,
         accumulator=_free(0.111, 0, 0.7))
_declare("inhibition", "λ", "Inhibition between accumulators", NOT_NEGATIVE,
         accumulator=_free(0.338, 0, 0.7))
_declare("noise", "η", "Standard deviation of the accumulators' noise", NOT_NEGATIVE,
         accumulator=_free(0.38, 0.05, 0.7))
_declare("time_constant", "τ", "Time constant of the accumulators, in ms", POSITIVE,
         accumulator=_free(574, 100, 1000))
_declare("dt", "dt", "Length of one step, in ms", POSITIVE,
         accumulator=_setting(100.0))
_declare("max_steps", "", "Steps without a winner that end recall", (1, MAX_STEPS),
         accumulator=_setting(9000))

_declare("choice_sensitivity", "c", "Exponent on support under the power rule", NOT_NEGATIVE,
         luce=_free(2.5, 0, 60, warp=3))
_declare("stop_probability_scale", "θ_s", "Probability of recalling nothing", NOT_NEGATIVE,
         luce=_free(0.005, 1e-6, 0.2, warp=4))
_declare("stop_probability_growth", "θ_r", "Growth of the stop probability per recall", ANY,
         luce=_free(0.35, 0, 1.5))
_declare("allow_repeated_recalls", "", "Whether a recalled item stays available",
         luce=_setting(False))
_declare("choice", "", "The rule that turns support into probability",
         luce=_setting("power", "power", "softmax"))
_declare("temperature", "T", "Temperature of the softmax rule", POSITIVE,
         luce=_free(1, 0.01, 5, warp=3))
# fmt: on
