"""The squared error between observed and simulated measures."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmr import _threads
from cmr.analysis import Curve, Measure, Tally, measure
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.limits import MAX_MAGNITUDE, MAX_SIMULATED_ITEMS
from cmr.losses import targets
from cmr.losses.free import Free
from cmr.losses.loss import Loss
from cmr.models import Model
from cmr.models.simulator import Simulator, check_size, seed_key

AUTO_LISTS = 1000
"""With fewer simulated lists than this, an optimizer fits the noise of one seed."""

_ITEMS_PER_BLOCK = 2**21
_LISTS_PER_COUNTING_THREAD = 4096


class CurveLoss(Loss):
    """The mean squared error between measures of the data and of a model's simulations.

    Cells that are undefined in the data are left out. One that is undefined only in a simulation
    counts as 0. Times and counts are first divided by their largest observed value.

    Parameters
    ----------
    model : CMR or LuceCMR
    data : RecallData
    repeats : int or "auto"
        Simulations of each list. "auto" simulates at least 1,000 lists.
    seed : int
        Every evaluation uses this seed's noise, so the loss is a deterministic function.
    threads : int, optional
    free : names, or a mapping from names to (low, high), optional
        By default the model's usual ones, less those that the data cannot inform.
    bounds : mapping, optional
        Other bounds for some of the free parameters.
    measures : sequence, optional
        Names, labels, `Measure` objects or functions, as `cmr.analysis.measure` takes them. A
        `Curve` is fitted as it is, which needs no recalls in `data`. By default, those of the
        five main measures that the data inform.
    weights : mapping, optional
        A factor on the squared errors of a measure, by its label or name.
    chi_square : bool
        Divide each error by its observed standard error, and sum instead of averaging.
    drop_uninformed : bool
        Leave out, with a note, given measures that the data cannot inform, instead of refusing.

    Examples
    --------
    >>> import cmr
    >>> data = cmr.LuceCMR().simulate(cmr.RecallData([[]] * 500, list_length=10), seed=1)
    >>> loss = CurveLoss(cmr.LuceCMR(), data, free=["encoding_drift_rate"])
    >>> loss([0.75]) < loss([0.3])
    True
    """

    kind = "curves"
    is_noisy = True

    def __init__(
        self,
        model: Model,
        data: RecallData,
        repeats: int | str = "auto",
        seed: int = 0,
        threads: int | None = None,
        *,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
        measures: targets.Aim | Iterable[targets.Aim] | None = None,
        weights: Mapping[str, float] | None = None,
        chi_square: bool = False,
        drop_uninformed: bool = False,
    ) -> None:
        super().__init__(model, data, free, bounds, threads)
        self._auto = isinstance(repeats, str) and repeats == "auto"
        self.repeats = check_size(
            data, math.ceil(AUTO_LISTS / len(data)) if self._auto else repeats
        )
        self._key = seed_key(seed)
        self.seed = int(seed)
        self.chi_square = bool(chi_square)

        aims = targets.listed(targets.default_measures(data) if measures is None else measures)
        found, notes = targets.find_targets(aims, data, drop_uninformed or measures is None)
        self.notes += notes
        self._given = [target.is_given for target in found]
        self.observed: list[Curve] = [target.observed for target in found]
        self.measures: list[Measure] = [curve.measure for curve in self.observed]
        factors = targets.measure_weights(found, weights, aims)
        self.weights = {each.label: w for each, w in zip(self.measures, factors, strict=True)}
        self._tallies = [target.tally for target in found]
        self._timed = any(each.needs_times for each in self.measures)
        if self._timed and not model.has_times:
            raise InputError(f"{type(model).__name__} gives no recall times; fit them with CMR")

        cells = np.concatenate([np.ravel(curve.mean) for curve in self.observed])
        self._defined = np.flatnonzero(~np.isnan(cells))
        self.target: Array = cells[self._defined]
        weight = np.concatenate(
            [
                factor / targets.error_scale(curve, self.chi_square) ** 2
                for factor, curve in zip(factors, self.observed, strict=True)
            ]
        )
        self._weight = weight[self._defined] / (1 if chi_square else len(self.target))
        self._simulator = Simulator(self.model, data.lists)

    @classmethod
    def serial_position(
        cls, model: Model, data: RecallData, repeats: int = 20, **options: Any
    ) -> Self:
        """The error of the serial position curve, with all lists pooled."""
        return cls(model, data, repeats, measures=measure("spc", pooled=True), **options)

    @classmethod
    def by_category(
        cls,
        model: Model,
        data: RecallData,
        repeats: int = 10,
        categories: Sequence[Any] = (1, 2),
        **options: Any,
    ) -> Self:
        """The error of a pooled serial position curve per value of the field `condition`."""
        curves = measure("category_spc", categories=categories, pooled=True)
        return cls(model, data, repeats, measures=curves, **options)

    @classmethod
    def of_function(
        cls,
        model: Model,
        data: RecallData,
        analysis_fn: Callable[[Array, Array], Any],
        repeats: int = 20,
        **options: Any,
    ) -> Self:
        """The error of ``analysis_fn(recalls, presentations)``; see `cmr.analysis.measure`."""
        return cls(model, data, repeats, measures=measure(analysis_fn), **options)

    @property
    def cells(self) -> list[str]:
        """A name for each element of `target` and each column of `summaries`."""
        names = [
            ":".join(map(str, [curve.measure.label, *series, *x]))
            for curve in self.observed
            for series in ([()] if curve.series is None else zip(curve.series))
            for x in ([()] if curve.x is None else zip(curve.x))
        ]
        return [names[cell] for cell in self._defined]

    def summaries(self, xs: ArrayLike) -> Array:
        """Simulated counterparts of `target`, shaped (candidates, cells), on the loss's noise."""
        return self._summarise(self._candidates(xs, ndim=2))

    def distance(self, curves: Iterable[Curve]) -> float:
        """The loss that these curves would have if a simulation gave them, one per measure."""
        cells = [np.ravel(curve.mean) for curve in curves]
        if [len(each) for each in cells] != [np.size(curve.mean) for curve in self.observed]:
            raise InputError("give one curve for each of loss.measures, shaped as in loss.observed")
        return float(self._errors(self._defined_cells(np.concatenate(cells)[None]))[0])

    def resampled(self, seed: int, effort: float = 1) -> Self:
        other = copy.copy(self)
        other._key, other.seed = seed_key(seed), int(seed)
        most = MAX_SIMULATED_ITEMS // (len(self.data) * self._simulator.lists.width)
        other.repeats = min(max(1, round(self.repeats * effort)), most)
        return other

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "repeats": "auto" if self._auto else self.repeats,
            "seed": self.seed,
            "weights": self.weights,
            "chi_square": self.chi_square,
            "observed": [curve.to_dict() for curve in self.observed],
            "given": self._given,
        }

    def _settings(self, data: RecallData) -> dict[str, Any]:
        keep = any(self._given) and targets.keeps_given_curves(data, self.data.fingerprint())
        aims = zip(self.observed, self._given, strict=True)
        record = self.to_dict()
        settings = {name: record[name] for name in ("repeats", "seed", "weights", "chi_square")}
        return settings | {
            "measures": [curve if keep and given else curve.measure for curve, given in aims],
            "threads": self.threads,
            "drop_uninformed": True,
        }

    def _evaluate(self, candidates: Array) -> Array:
        return self._errors(self._summarise(candidates))

    def _errors(self, summaries: Array) -> Array:
        errors = np.minimum(np.abs(summaries - self.target), MAX_MAGNITUDE)
        return (errors * errors * self._weight).sum(axis=1)

    def _defined_cells(self, cells: Array) -> Array:
        cells = cells.take(self._defined, axis=1)
        cells[np.isnan(cells)] = 0
        return cells

    def _summarise(self, candidates: Array) -> Array:
        summaries = np.empty((len(candidates), len(self.target)))
        together = self.model.candidates_per_call(self._simulator.lists.width)
        for group in _threads.split(len(candidates), math.ceil(len(candidates) / together)):
            summaries[group] = self._defined_cells(self._simulate(candidates[group]))
        return summaries

    def _simulate(self, candidates: Array) -> Array:
        """Every cell's mean, counted a block of lists at a time so that memory stays flat."""
        threads = _threads.thread_count(self.threads)
        counts = [tally.zeros(len(candidates)) for tally in self._tallies]
        every_row = range(len(self.data) * self.repeats)
        items = len(candidates) * len(every_row) * self._simulator.lists.width
        for block in _threads.split(len(every_row), math.ceil(items / _ITEMS_PER_BLOCK)):
            rows = every_row[block]
            responses = self._simulator.simulate(
                candidates, rows, self.repeats, self._key, self._timed, threads
            )
            arguments = (*responses, rows.start, self.repeats)
            _threads.run(
                [
                    partial(_count, *pair, arguments)
                    for pair in zip(self._tallies, counts, strict=True)
                ],
                min(threads, len(candidates) * len(rows) // _LISTS_PER_COUNTING_THREAD),
            )
        means = [tally.means(each) for tally, each in zip(self._tallies, counts, strict=True)]
        return np.concatenate(means, axis=1)


def _count(tally: Tally, counts: Any, arguments: tuple[Any, ...], _: _threads.Checkpoint) -> None:
    tally.add(counts, *arguments)
