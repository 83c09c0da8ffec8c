"""CMR2: one network for a whole session, so that words intrude and are repeated."""

from typing import Self

import numpy as np

from cmr.data import RecallData, StudyLists, as_data, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.limits import MAX_RESPONSES, MAX_SESSION_ITEMS, MAX_STEPS
from cmr.models import cmr2_plan
from cmr.models.accumulator import check_drive
from cmr.models.conditions import Conditions, level_code, levels
from cmr.models.kernel_lists import largest_similarity
from cmr.models.model import Model, Simulator, fitted_to
from cmr.models.parameters import ANY, NOT_NEGATIVE, POSITIVE, RATE, Value, label, parameter
from cmr.models.plan import Plan
from cmr.models.sessions import (
    Races,
    Sessions,
    SessionSimulator,
    SessionTrace,
    check_sessions,
    session_name,
    trace_session,
)

_SET_BEFORE_THE_SESSION = ("learning_rate", "support_learning_rate", "semantic_scale")

K02_COMPETITORS = 40


class CMR2(Model):
    """The version of CMR whose memory lasts a session, which gives intrusions and repetitions.

    A session is a subject's lists with one value of the field `session`, in the order of the rows.
    The data must name the studied words and state a recall period. Without similarities,
    `semantic_scale` has no effect. The defaults are those of the paper's Simulation 1, which has
    no list support, start delay or source context.

    Parameters
    ----------
    {parameters}
    **by_condition
        Values for some lists or items alone, under names such as ``"noise[session=2]"``, and
        slopes on numeric fields, such as ``"encoding_strength[theta]"``.

    References
    ----------
    Lohnas, L. J., Polyn, S. M. and Kahana, M. J. (2015). Expanding the scope of memory search:
    Modeling intralist and interlist effects in free recall. Psychological Review, 122, 337-363.

    Examples
    --------
    >>> lists = StudyLists(presented=np.arange(200).reshape(20, 10), recall_period=30_000)
    >>> simulated = CMR2().simulate(lists, repeats=5, seed=0)
    >>> simulated.recalled.shape, simulated.names_intrusions
    ((100, 30), True)
    """

    name = "cmr2"
    has_times = True
    runs_sessions = True
    defaults_name = "K02"
    _has_kernel = True

    # fmt: off
    encoding_drift_rate: float = parameter(
        default=0.519769, search=(0.1, 1), valid=RATE, by_item=True,
        symbol="β_enc", meaning="Drift toward each studied word")
    recall_drift_rate: float = parameter(
        default=0.627801, search=(0, 1), valid=RATE,
        symbol="β_rec", meaning="Drift toward each retrieved word's context")
    interlist_drift_rate: float = parameter(
        default=0.802543, search=(0, 1), valid=RATE,
        symbol="β_post", meaning="Drift between one list's recall and the next list")
    learning_rate: float = parameter(
        default=0.425064, search=(0, 1), valid=RATE,
        symbol="γ_FC", meaning="Share of learned context in what a word reinstates")
    support_learning_rate: float = parameter(
        default=0.895261, search=(0.15, 0.99), valid=RATE,
        symbol="γ_CF", meaning="Share of learning in the support that context gives")
    semantic_scale: float = parameter(
        default=1.292411, search=(0, 3), valid=NOT_NEGATIVE,
        symbol="s", meaning="Support between words per unit of similarity")
    primacy_scale: float = parameter(
        default=1.408899, search=(0, 8), valid=NOT_NEGATIVE,
        symbol="φ_s", meaning="Extra learning of a list's first word")
    primacy_decay: float = parameter(
        default=0.989567, search=(0, 5), valid=NOT_NEGATIVE,
        symbol="φ_d", meaning="Decay of that extra over positions")
    leak: float = parameter(
        default=0.312686, search=(0, 0.5), valid=NOT_NEGATIVE,
        symbol="κ", meaning="Decay of each accumulator")
    inhibition: float = parameter(
        default=0.12962, search=(0, 0.25), valid=NOT_NEGATIVE,
        symbol="λ", meaning="Inhibition between accumulators")
    noise: float = parameter(
        default=0.392847, search=(0, 0.7), valid=NOT_NEGATIVE,
        symbol="η", meaning="Standard deviation of the accumulators' noise")
    threshold_boost: float = parameter(
        default=11.894106, search=(1, 40), valid=NOT_NEGATIVE,
        symbol="ω", meaning="Rise in the threshold of a word just retrieved")
    threshold_persistence: float = parameter(
        default=0.678955, search=(0.5, 1), valid=RATE,
        symbol="α_θ", meaning="Share of that rise that outlasts each later retrieval")
    context_threshold: float = parameter(
        default=0.073708, search=(0, 0.5), valid=NOT_NEGATIVE,
        symbol="c_thresh", meaning="Least match to context at which a retrieved word is said")
    retention_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="β_ret", meaning="Drift between study and recall, for delayed recall")
    encoding_strength: float = parameter(
        default=1, search=(0, 2), held=True, valid=NOT_NEGATIVE, by_item=True,
        symbol="σ", meaning="Factor on how strongly a word is bound to its context")
    list_support: float = parameter(
        default=0, search=(0, 1), held=True, valid=NOT_NEGATIVE,
        symbol="a_0", meaning="Support and match that a word gains from being on the present list")
    source_drift_rate: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="β_source", meaning="Drift of source context, at every event")
    source_learning_rate: float = parameter(
        default=0, search=(0, 1), warp=2, held=True, valid=NOT_NEGATIVE, by_item=True,
        symbol="L_sw", meaning="Strength of source context as a cue")
    source_match_weight: float = parameter(
        default=0, search=(0, 1), held=True, valid=RATE,
        symbol="μ", meaning="Weight of source context in a word's match")
    start_delay: float = parameter(
        default=0, search=(0, 6000), held=True, valid=NOT_NEGATIVE,
        symbol="t_0", meaning="Time before the first race starts, in ms")
    time_constant: float = parameter(
        default=1000, search=(100, 2000), held=True, valid=POSITIVE,
        symbol="τ", meaning="Time constant of the accumulators, in ms")
    dt: float = parameter(
        default=10.0, valid=POSITIVE, symbol="dt", meaning="Length of one step, in ms")
    max_competitors: int | None = parameter(
        default=None, valid=(1, MAX_SESSION_ITEMS),
        symbol="N", meaning="Words in each race; if unset, 40")
    max_outputs: int | None = parameter(
        default=None, valid=(1, MAX_RESPONSES),
        meaning="Outputs that end a recall period; if unset, twice the list length plus 10")
    authors_limits: bool = parameter(
        default=False,
        meaning="Whether those two, if unset, are instead four times and once the list length")
    similarity_offset: float = parameter(
        default=0.0, valid=ANY, meaning="Subtracted from every similarity")
    neutral_source: str | float | None = label(
        default=None, meaning="The source that has no unit of source context")
    learn_after_context_update: bool = parameter(
        default=False, meaning="Whether a word is bound to the context it has moved")
    externalized: bool = parameter(
        default=False, meaning="Whether poor matches are said too, and marked as rejected")
    drift_on_timeout: bool = parameter(
        default=True, meaning="Whether context shrinks when a race runs out of time")
    # fmt: on

    def _unset(self, name: str) -> Value | None:
        return K02_COMPETITORS if name == "max_competitors" and not self.authors_limits else None

    def _limits(self, lengths: Array) -> tuple[Array, Array]:
        """N and the cap on outputs, for lists of these lengths."""
        cap = self.max_outputs or (lengths if self.authors_limits else 2 * lengths + 10)
        return 0 * lengths + (self.max_competitors or 4 * lengths), 0 * lengths + cap

    @classmethod
    def preset(cls, name: str) -> Self:
        """The values of one of the paper's simulations.

        Parameters
        ----------
        name : {"K02", "L13"}
            Simulation 1, on lists of 10 words with 30 s for recall, or Simulation 2, on lists of
            16 with 75 s.
        """
        if str(name).upper() not in PRESETS:
            raise unknown("preset", name, PRESETS)
        return cls().replace(**PRESETS[str(name).upper()])

    @property
    def paper_units(self) -> dict[str, float]:
        """η as the paper prints it: η·√(dt/τ)."""
        return {"noise": self.noise * (self.dt / self.time_constant) ** 0.5}

    def check(self, data: RecallData | StudyLists) -> None:
        super().check(data)
        if as_data(data).rejected is not None and not self.externalized:
            raise InputError(
                "these data mark rejected responses, which CMR2 would keep silent; give "
                "externalized=True (--fix externalized=true)"
            )
        lists = study_lists_of(data)
        check_sessions(lists)
        longest = lists.recall_periods.max(initial=0)
        if longest == np.inf:
            raise InputError(
                "CMR2 recalls until time runs out, but these data state no recall period; "
                "give recall_period= or --recall-period, in ms"
            )
        if longest > MAX_STEPS * self.dt:
            raise InputError(
                f"a recall period of {longest:g} ms takes more than {MAX_STEPS:,} steps of "
                f"dt={self.dt:g} ms; check that both are in ms"
            )
        if not len(lists):
            return
        for name in _SET_BEFORE_THE_SESSION:
            values = self.values_on(name, lists)[:, 0]
            of_session = np.empty(lists.sessions.max() + 1)
            of_session[lists.sessions] = values
            if (differs := values != of_session[lists.sessions]).any():
                raise InputError(
                    f"{name} differs within {session_name(lists, int(differs.argmax()))}, but it "
                    "sets the network before the first list; let it differ only between sessions"
                )
        self._check_sizes(lists)
        neutral = self.neutral_source
        if neutral is not None and lists.source is None:
            raise InputError(
                f"neutral_source is {neutral!r}, but these data have no sources; give source=, or "
                "leave it out"
            )
        # Part of a fit's data may well lack it.
        is_typed = neutral is not None and self.fitted_under is None
        if is_typed and level_code(lists, "source", str(neutral)) is None:
            raise unknown("neutral_source", neutral, levels(lists, "source")[0])

    def _check_sizes(self, lists: StudyLists) -> None:
        conditions = Conditions(self, lists)

        def most(name: str) -> float:
            return float(conditions.extremes(name, self.vector[None])[1][0])

        h = self.dt / self.values_on("time_constant", lists).min()
        similarity = largest_similarity(lists) + abs(self.similarity_offset)
        phi = most("encoding_strength") * (most("primacy_scale") + 1)
        supports = {
            "primacy_scale and encoding_strength give": phi,
            "list_support gives": phi * most("list_support"),
            "source_learning_rate gives": phi * most("source_learning_rate"),
            "similarities give": max(1, most("semantic_scale")) * similarity,
        }
        for what, size in supports.items():
            check_drive(f"the support that {what}", max(1, h) * size)
        check_drive("noise·√(dt/time_constant)", h**0.5 * most("noise"))

    def plan_fit(self, plan: Plan) -> None:
        super().plan_fit(plan)
        cmr2_plan.plan_fit(plan)

    def _n_accumulators(self, list_length: int) -> int:
        return self.max_competitors or 4 * list_length

    def endings(self, simulated: RecallData) -> Array:
        """What ended each list that this model simulated.

        Returns
        -------
        (lists,) str
            "recall period" or "output limit".
        """
        is_full = (simulated.recalls != 0).sum(axis=1) == self._limits(simulated.list_length)[1]
        return np.where(is_full, "output limit", "recall period")

    def simulator(self, data: RecallData) -> Simulator:
        return SessionSimulator(Conditions(self, data.lists), Sessions(data.lists, self))

    def trace(
        self, data: RecallData | StudyLists, index: int = 0, races: Races | None = None
    ) -> SessionTrace:
        """Follow the network through a session, as far as the end of one list.

        Each of the data's responses is taken as the winner of a race, except for words that the
        session never studies. A list with fewer than `max_outputs` ends in a time-out.

        Parameters
        ----------
        index : int
            The list's row in `data`.
        races : sequence, optional
            Races to follow instead of the responses. Unlike responses, races can include words that
            were retrieved but not said. Give a sequence of (word, steps) for each list of the
            session, starting with the first list. A word is a row of the pool, or -1 for a
            time-out.

        Examples
        --------
        >>> data = RecallData([[2], [-1]], presented=[[0, 1], [2, 3]], recalled=[[1], [1]])
        >>> CMR2().trace(data.replace(recall_period=30_000), 1).winners.tolist()
        [1, -1]
        """
        data = as_data(data)
        self.check(data.lists)
        if not len(data):
            raise InputError("there is no list to trace; the data are empty")
        index = whole_number("index", index, -len(data), len(data) - 1) % len(data)
        members = data.lists.sessions == data.lists.sessions[index]
        n_lists = int(members[: index + 1].sum())
        return trace_session(fitted_to(self, data.lists), data[members], n_lists, races)


PRESETS: dict[str, dict[str, float]] = {
    "K02": {},
    "L13": {
        "encoding_drift_rate": 0.48077,
        "recall_drift_rate": 0.32918,
        "interlist_drift_rate": 1,
        "learning_rate": 0.647066,
        "support_learning_rate": 0.780093,
        "semantic_scale": 1.86793,
        "primacy_scale": 1.30039,
        "primacy_decay": 0.393905,
        "leak": 0.098412,
        "inhibition": 0.142734,
        "noise": 0.412498,
        "threshold_boost": 7.278702,
        "threshold_persistence": 0.793769,
        "context_threshold": 0.193591,
        "max_competitors": 64,
    },
}
