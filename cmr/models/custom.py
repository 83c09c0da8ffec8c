"""A model of the user's own, written in plain Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmr.data import INTRUSION, RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.data.responses import Responses
from cmr.errors import InputError
from cmr.models.conditions import Conditions
from cmr.models.model import Model, Scorer, Simulator, fitted_to, model_at, n_words


class CustomModel(Model):
    """The base of a model of your own, which `fit`, the studies and the reports then accept.

    Declare each parameter with `cmr.parameter`, and write `recall`, `score` or both. Set
    ``has_times = True`` if `recall` gives times. Both methods read parameters as attributes. If
    parameters differ between lists, a method is called once for each set of values, on the lists
    that have those values.

    Parameters
    ----------
    **by_condition
        The declared parameters, and any values for some lists alone.

    Examples
    --------
    >>> import cmr
    >>> class Recency(cmr.CustomModel):
    ...     span: float = cmr.parameter(default=2.0, search=(1, 8))
    ...
    ...     def recall(self, lists, rng):
    ...         count = rng.poisson(self.span, (len(lists), 1))
    ...         back = np.arange(lists.width)
    ...         return np.where(back < count, lists.width - back, 0)
    >>> data = Recency(span=4).simulate(cmr.StudyLists(list_length=12, n_lists=500), seed=0)
    >>> round(cmr.fit(Recency(), data).parameters["span"])
    4
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.has_likelihood = cls.score is not CustomModel.score

    def recall(self, lists: StudyLists, rng: np.random.Generator) -> Any:
        """Simulate recall of each list once.

        Parameters
        ----------
        rng : numpy.random.Generator
            Take every random number from it, so that a seed repeats a fit. Pass it as the `seed`
            of `cmr.accumulate`.

        Returns
        -------
        recalls : (lists, responses)
            Serial positions from 1, with -1 for an intrusion and 0 to pad.
        times : (lists, responses)
            In ms since recall began. Return the pair only if `has_times` is set.
        """
        raise InputError(f"{type(self).__name__} cannot simulate; give it a recall method")

    def score(self, data: RecallData) -> Any:
        """The log-likelihood of each list.

        Score the valid recalls (`cmr.analysis.valid_recalls`) and the final stop, and skip
        intrusions and repeats. AIC, BIC and comparisons with `LuceCMR` assume that you do.

        Returns
        -------
        (lists,)
            Natural logarithms, with -inf for a list that the model cannot produce.
        """
        raise InputError(f"{type(self).__name__} has no likelihood; give it a score method")

    def simulator(self, data: RecallData) -> Simulator:
        lists = data.lists
        if type(self).recall is CustomModel.recall:
            self.recall(lists, np.random.default_rng(0))  # raises
        return _Simulator(Conditions(fitted_to(self, lists), lists))

    def scorer(self, data: RecallData) -> Scorer:
        if not self.has_likelihood:
            self.score(data)  # raises
        return _Scorer(Conditions(fitted_to(self, data.lists), data.lists), data)


def _models(conditions: Conditions, candidate: Array) -> list[Any]:
    """One model per kind of list (`Conditions.kinds`), with that kind's parameter values."""
    model = model_at(conditions.model, candidate)  # type: ignore[arg-type]
    by_list = {name: each.name for name, each in conditions.varied.items() if not each.by_item}
    rows = conditions.kinds[1]
    own = {
        base: conditions.values(base, candidate[None], rows).ravel() for base in by_list.values()
    }
    plain = {name: value for name, value in model.parameters.items() if name not in by_list}
    return [
        model._copy(_values=plain | {base: float(own[base][kind]) for base in own})
        for kind in range(len(rows))
    ]


@dataclass(frozen=True)
class _Simulator:
    conditions: Conditions
    candidates_per_call: int = 1

    def blocks(self, repeats: int, size: int) -> Iterator[range]:
        rows = range(len(self.conditions.lists) * repeats)
        return (rows[first : first + size] for first in rows[::size])

    def simulate(
        self, candidates: Array, rows: range, repeats: int, key: int, timed: bool, threads: int
    ) -> Responses:
        (candidate,) = candidates
        index = np.arange(rows.start, rows.stop) // repeats
        lists, kinds = self.conditions.lists[index], self.conditions.kinds[0][index]
        rng, models = np.random.default_rng([key, rows.start]), _models(self.conditions, candidate)
        parts = [
            (own, _recall(models[kind], lists if own.all() else lists[own], rng))
            for kind in np.unique(kinds)
            for own in [kinds == kind]
        ]
        shape = (1, len(lists), max(part.recalls.shape[1] for _, part in parts))
        recalls, times = np.zeros(shape, dtype=np.int16), np.zeros(shape) if timed else None
        for own, part in parts:
            recalls[0, own, : part.recalls.shape[1]] = part.recalls
            if times is not None:
                times[0, own, : part.recalls.shape[1]] = part.times
        return Responses(recalls, times)


def _recall(model: CustomModel, lists: StudyLists, rng: np.random.Generator) -> RecallData:
    given, name = model.recall(lists, rng), f"{type(model).__name__}.recall"
    if isinstance(given, tuple) != model.has_times:
        raise InputError(f"{name} must return (recalls, times) exactly when has_times = True")
    recalls, times = given if model.has_times else (given, None)
    try:
        return RecallData(recalls, lists.list_length, times=times, presented=lists.presented)
    except InputError as error:
        raise InputError(f"{name} on {len(lists)} lists gave a bad result: {error}") from None


@dataclass(frozen=True)
class _Scorer:
    conditions: Conditions
    data: RecallData

    @cached_property
    def _valid(self) -> Array:
        ordered = np.sort(self.data.recalls, axis=1)
        return ((ordered > 0) & (np.diff(ordered, axis=1, prepend=0) != 0)).sum(axis=1)

    @property
    def n_events(self) -> int:
        return int(self._valid.sum() + (self._valid < n_words(self.data.lists)).sum())

    @property
    def skipped(self) -> dict[str, int]:
        recalls = self.data.recalls
        repeats = (recalls > 0).sum() - self._valid.sum()
        return {"intrusions": int((recalls == INTRUSION).sum()), "repeats": int(repeats)}

    def log_likelihoods(self, candidates: Array, threads: int) -> Array:
        scores, kinds = np.empty((len(candidates), len(self.data))), self.conditions.kinds[0]
        label = f"{type(self.conditions.model).__name__}.score(data)"
        for candidate, out in zip(candidates, scores, strict=True):
            for kind, model in enumerate(_models(self.conditions, candidate)):
                data = self.data if (own := kinds == kind).all() else self.data[own]
                values = arrays.numbers(label, arrays.copied(label, model.score(data)))
                arrays.require_shape(label, values, (len(data),), "one value for each list")
                wrong = ~(values < np.inf)
                arrays.refuse(label, values, wrong, f"give a number or -inf, also for {model!r}")
                out[own] = values
        return scores
