"""The squared error between observed and simulated measures."""

import copy
import math
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from cmr import _threads
from cmr.analysis import DEFAULT_MEASURES, Curve, JointTally, Measure, Tally
from cmr.data import RecallData, StudyLists, as_data
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import records, targets
from cmr.fitting.objective import Linearization, Neighbourhood, Objective
from cmr.fitting.simulated_cells import CellSimulator
from cmr.fitting.targets import MeasureLike, Sampling
from cmr.fitting.uncertainty import Derivatives, Units, sampling_units
from cmr.limits import MAX_MAGNITUDE, MAX_SIMULATED_ITEMS
from cmr.models import Model
from cmr.models.model import check_size
from cmr.notes import Note
from cmr.seeds import Seed, seed_number

AUTO_LISTS = 1000
"""With fewer simulated lists than this, an optimizer fits the noise of one seed."""

AUTO_LISTS_PER_CURVE = 400
"""With fewer simulated lists than this for a typical curve, standard errors are too small."""

FEW_LISTS = 500

_LISTS_FOR_ERRORS = 4000


class SquaredError(Objective):
    """The weighted squared error between measures of the data and of a model's simulations.

    A *cell* is one value of one measure. Cells that are undefined in the data are left out, and one
    that is undefined only in a simulation counts as 0.

    Parameters
    ----------
    repeats : int or "auto"
        Simulations of each list. "auto" simulates at least 1,000 lists, and 400 for a typical
        curve. If the data have more lists than that, `CMR2` simulates a random sample of whole
        sessions.
    seed : int, SeedSequence or Generator
        Every evaluation uses this seed's noise, so the error is a deterministic function.
    measures : sequence, optional
        Names, labels, `Measure` objects or functions, as `cmr.analysis.measure` takes them. A
        `Curve` is fitted as it is, and needs no recalls in `data`. The default is the five main
        measures, except any that the data cannot inform. Each list length gets curves of its own.
    weights : mapping, optional
        A factor on the squared errors of a measure, by its label or name.
    chi_square : bool
        Divide each error by its observed standard error, and sum. Otherwise the errors are
        averaged, with times and counts divided by their largest observed value.
    smooth_errors : bool
        For χ², shrink each standard error toward the others of its measure, so that a cell whose
        error is small by chance cannot decide the fit. With under eight subjects, the standard
        errors are between lists.
    separate_repeats : bool
        Count each repeat as new subjects. A mean of subjects' ratios, such as the lag-CRP,
        depends on how many lists each subject has, so pooling a subject's repeats biases it.
    drop_uninformed : bool
        If the data cannot inform a measure, leave it out with a note instead of raising an error.

    Attributes
    ----------
    observed : list of Curve
    target : (cells,)
        The defined values of the `observed` curves, concatenated.
    factors : (cells,)
        What each cell's error is multiplied by to give its residual.
    share : float
        The share of the lists that is simulated.
    """

    kind = "curves"
    is_noisy = True
    optimizer = "gauss_newton"

    def __init__(
        self,
        model: Model,
        data: RecallData | StudyLists,
        repeats: int | str = "auto",
        seed: Seed = 0,
        threads: int | None = None,
        *,
        measures: MeasureLike | Iterable[MeasureLike] | None = None,
        weights: Mapping[str, float] | None = None,
        chi_square: bool = False,
        smooth_errors: bool = False,
        separate_repeats: bool = False,
        drop_uninformed: bool = False,
    ) -> None:
        super().__init__(model, data, threads)
        lists = self.data.lists
        self.seed = seed_number(seed)
        self.chi_square, self.smooth_errors = bool(chi_square), bool(smooth_errors)
        self.separate_repeats = bool(separate_repeats)

        asked = targets.as_measures(DEFAULT_MEASURES if measures is None else measures)
        self._weights = {} if weights is None else weights
        targets.check_weights(self._weights, asked, lists)
        self.targets, self.notes = targets.find_targets(
            asked, self.data, self._weights, self._scale, drop_uninformed or measures is None
        )
        counts = [
            each.where for each in map(targets.measure_of, asked) if each.name == "recall_count"
        ]
        if (
            drop_uninformed
            and counts[1:]
            and not np.any([lists.where(dict(w)) for w in counts], 0).all()
        ):
            text = "Left out of some measures: lists in a cell that was not fitted."
            self.notes.append(Note(text, "left_out"))
        self._auto = isinstance(repeats, str) and repeats == "auto"
        enough = self._enough_repeats() if self._auto else 1.0
        self.repeats = check_size(lists, math.ceil(enough) if self._auto else repeats)
        self.observed = [target.observed for target in self.targets]
        self.tally = JointTally([target.tally for target in self.targets])
        self.measures = [curve.measure for curve in self.observed]
        # A user's function may read the times.
        timed = model.has_times and any(m.needs_times or m.function for m in self.measures)
        if not model.has_times and any(each.needs_times for each in self.measures):
            raise InputError(f"{type(model).__name__} gives no recall times; fit them with CMR")

        cells = np.concatenate([np.ravel(curve.mean) for curve in self.observed])
        self._defined = np.flatnonzero(~np.isnan(cells))
        self.target: Array = cells[self._defined]
        self.factors = self._factors(target.scale for target in self.targets)
        self._simulator = CellSimulator(model, self.data, self.tally, timed, self.separate_repeats)
        self._samples = self._auto and self._simulator.can_sample
        self.share = min(1.0, enough) if self._samples and model.runs_sessions else 1.0

    @property
    def cells(self) -> list[str]:
        """A name for each element of `target`."""
        names = [
            ":".join(map(str, [curve.measure.label, *series, *x]))
            for curve in self.observed
            for series in ([()] if curve.series is None else zip(curve.series))
            for x in ([()] if curve.x is None else zip(curve.levels or curve.x))
        ]
        return [names[cell] for cell in self._defined]

    def _sampling(self, units: Units) -> Sampling:
        """The sampling error of the residuals. Cells of weight 0 have none."""
        whole = self._sampling_of_cells
        if not np.array_equal(units.of_list, self._units.of_list):
            whole = targets.sampling_error(self.targets, self.data, units)
        cells, factors = self._defined, self.factors
        return Sampling(
            whole.influence[:, cells] * factors,
            whole.shares[:, cells] * (factors > 0),
            whole.published[cells] * factors,
            whole.is_rough[cells] & (factors > 0),
        )

    @cached_property
    def _units(self) -> Units:
        return sampling_units(self.data.lists, self.model)

    @cached_property
    def _sampling_of_cells(self) -> Sampling:
        return targets.sampling_error(self.targets, self.data, self._units)

    def variance(self, residuals: Array, simulated: float = 0) -> float:
        """The variance of a typical residual: from sampling, or from misfit if that is larger.

        `simulated` is the summed variance of a simulation's residuals. It stands in for the
        sampling variance of curves that have no standard errors.

        :meta private:
        """
        sampling = self._sampling(self._units)
        expected = np.square(sampling.influence).sum() + np.square(sampling.published).sum()
        total = max(expected or simulated, residuals @ residuals, 1e-30)
        return float(total / np.count_nonzero(self.factors))

    def derivatives(self, near: Neighbourhood) -> Derivatives | str:
        is_rough = self._sampling(self._units).is_rough[self.factors > 0]
        if is_rough.all() and len(is_rough) <= len(near.point):
            return "the curves have none, and have no more points than there are free parameters"
        return self.derivatives_of(near.linearization())

    def derivatives_of(self, linear: Linearization) -> Derivatives:
        """Each sampling unit's score and the curvature, from the residuals near a point.

        :meta private:
        """
        sampling = self._sampling(self._units)
        residuals, shares = linear.residuals, sampling.shares
        jacobian = linear.jacobian / linear.variance
        # A unit's own residuals. `influence` is widened as a mean's error is, which CR2 will do.
        own = shares * residuals - np.sqrt(1 - shares) * sampling.influence
        has_data = shares.any(axis=1)
        # Each rough cell that no unit accounts for is a unit of its own.
        alone = np.eye(len(residuals))[sampling.is_rough & ~shares.any(axis=0)]
        own = np.vstack([own[has_data], alone * residuals])
        shares = np.vstack([shares[has_data], alone])
        unit, cell = np.nonzero(shares)
        published = sampling.published[:, None] * jacobian
        between = "residuals" if len(alone) else "cells" if published.any() else self._units.between
        noise = 1 + linear.noise
        return Derivatives(
            scale=1 / (2 * linear.variance),
            gradient=residuals @ jacobian,
            curvature=linear.curvature / linear.variance,
            scores=own @ jacobian * np.sqrt(noise),
            information=np.sqrt(shares[unit, cell, None] * linear.variance) * jacobian[cell],
            unit_of_row=unit,
            between=between,
            known_variance=published.T @ published * noise,
        )

    def influence(self, units: Units, candidates: Array) -> tuple[Array, Array]:
        # Between two models, the difference of squared errors is linear in the observed values.
        residuals, sampling = self.residuals(candidates), self._sampling(units)
        # Each cell of a published curve is a unit of its own.
        alone = (residuals * sampling.published)[:, sampling.published > 0]
        parts = np.hstack([residuals @ sampling.influence.T, alone])
        return np.square(residuals).sum(axis=1), -2 * parts

    def cautions(self, value: float) -> list[str]:
        if not self._sampling(self._units).is_rough.any():
            return []
        return [
            "A curve has no standard errors, so the parameters' standard errors are rough: the "
            "curve's misfit stands in for its noise."
        ]

    @property
    def expected(self) -> float | None:
        defined = (np.count_nonzero(~np.isnan(curve.mean)) for curve in self.observed)
        cells = sum(each.weight * n for each, n in zip(self.targets, defined, strict=True))
        return float(cells) if self.chi_square else None

    @property
    def functions(self) -> list[Any]:
        return [each for each in self.measures if each.function]

    def evaluate(self, candidates: Array) -> Array:
        return np.square(self.residuals(candidates)).sum(axis=1)

    def residuals(self, candidates: Array) -> Array:
        """The weighted errors, whose squares sum to the objective's value.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates, cells)
        """
        return self._weighted_errors(self.summaries(candidates))

    def summaries(self, candidates: Array) -> Array:
        """Each candidate's simulated values for the cells of `target`.

        Parameters
        ----------
        candidates : (candidates, values)

        Returns
        -------
        (candidates, cells)
        """
        if not len(candidates):
            return np.empty((0, len(self.target)))
        how = self.repeats, self.share, self.seed, _threads.thread_count(self.threads)
        return self._defined_cells(self._simulator.means(candidates, *how))

    def distance(self, curves: Iterable[Curve]) -> float:
        """The error of some curves, as if a simulation had given them.

        Parameters
        ----------
        curves : sequence of Curve
            One for each of `measures`. Curves of other measures are compared with the data in
            the same way, with a warning that the result is then on another scale.
        """
        curves = list(curves)
        labels = [curve.measure.label for curve in curves]
        if labels != [each.label for each in self.measures]:
            kind: dict[str, Any] = {n: getattr(self, n) for n in ("chi_square", "smooth_errors")}
            own = [curve.measure(self.data) for curve in curves]
            warnings.warn(
                f"This distance is over {', '.join(labels)}. Those are not the loss's measures, so "
                "it cannot be compared with the loss's values.",
                stacklevel=3,
            )
            return SquaredError(self.model, self.data, measures=own, **kind).distance(curves)
        cells = [np.ravel(curve.mean) for curve in curves]
        if [len(each) for each in cells] != [np.size(curve.mean) for curve in self.observed]:
            raise InputError("give each curve the shape that its measure has on the loss's data")
        errors = self._weighted_errors(self._defined_cells(np.concatenate(cells)[None]))
        return float(np.square(errors).sum(axis=1)[0])

    def resampled(self, seed: Seed, effort: float = 1) -> Self:
        other = copy.copy(self)
        other.seed = seed_number(seed)
        most = MAX_SIMULATED_ITEMS // (len(self.data) * self.data.lists.width)
        wanted = self.repeats * self.share * effort
        other.repeats = min(max(1, round(wanted)), most)
        other.share = min(1.0, wanted) if self._samples else 1.0
        return other

    def on(self, data: RecallData | StudyLists, model: Model) -> "SquaredError":
        options = recorded_options(self.to_dict(), data, self.measures)
        return SquaredError(model, data, threads=self.threads, **options)

    def to_dict(self) -> dict[str, Any]:
        given = [target.is_given for target in self.targets]
        asked = dict.fromkeys(targets.measure_of(target.asked) for target in self.targets)
        weights = {name: float(weight) for name, weight in self._weights.items()}
        # A label that was given a weight may since have gained its knots.
        weights |= {
            target.observed.measure.label: target.weight
            for target in self.targets
            if weights and target.observed.measure.x_unit
        }
        return {
            "kind": self.kind,
            "repeats": "auto" if self._auto else self.repeats,
            "seed": self.seed,
            "measures": [each.to_dict() for each in asked],
            "weights": weights,
            "chi_square": self.chi_square,
            "smooth_errors": self.smooth_errors,
            "separate_repeats": self.separate_repeats,
            "observed": [curve.to_dict() for curve in self.observed],
            "given": given,
            "pools_lengths": False,
            "given_for": self.data.fingerprint() if any(given) else None,
        }

    @property
    def needs_reweighting(self) -> bool:  # type: ignore[override]
        is_counted = any(not target.is_given for target in self.targets)
        return self.smooth_errors and is_counted and len(self.data) < FEW_LISTS

    def weighted_by(self, model: Model, seed: Seed) -> Self:
        """The same χ², with the standard errors that `model` predicts.

        :meta private:
        """
        repeats = math.ceil(_LISTS_FOR_ERRORS / len(self.data))
        simulated = model.simulate(self.data, repeats, seed, self.threads)
        other = copy.copy(self)
        other.factors = self._factors(
            target.scale
            if target.is_given or target.observed.measure.function is not None
            else targets.simulated_errors(target.observed, target.scale, simulated, repeats)
            for target in self.targets
        )
        return other

    def _enough_repeats(self) -> float:
        per_curve = np.median([target.tally.selected.sum() for target in self.targets])
        return float(max(AUTO_LISTS / len(self.data), AUTO_LISTS_PER_CURVE / per_curve))

    def _scale(self, observed: Curve, tally: Tally | None) -> Array | None:
        if not self.chi_square:
            return targets.largest_value(observed)
        if not self.smooth_errors:
            return targets.observed_errors(observed)
        if tally is None:
            return targets.smoothed_published_errors(observed)
        return targets.smoothed_errors(observed, tally, self.data, self.model)

    def _factors(self, each_scale: Iterable[Array]) -> Array:
        """What each cell's error is multiplied by."""
        pairs = zip(self.targets, each_scale, strict=True)
        factors = np.concatenate([math.sqrt(target.weight) / scale for target, scale in pairs])
        return factors[self._defined] / (1 if self.chi_square else math.sqrt(len(self.target)))

    def _weighted_errors(self, summaries: Array) -> Array:
        return np.clip(summaries - self.target, -MAX_MAGNITUDE, MAX_MAGNITUDE) * self.factors

    def _defined_cells(self, cells: Array) -> Array:
        cells = cells.take(self._defined, axis=1)
        cells[np.isnan(cells)] = 0
        return cells


def recorded_options(
    record: Mapping[str, Any], data: RecallData | StudyLists, functions: Iterable[Measure] = ()
) -> dict[str, Any]:
    """The keywords of the `SquaredError` that `to_dict` described, for these data.

    Curves that the user gave remain the target, unless `data` has recalls other than the fitted
    ones. A record holds only the names of measures that wrap a function, so pass those in
    `functions`.
    """
    data = as_data(data)
    by_record = {str(each.to_dict()): each for each in functions}

    def recorded(entry: Mapping[str, Any]) -> Measure:
        return by_record.get(str(entry)) or Measure.from_dict(entry)

    def curve(entry: Mapping[str, Any]) -> Curve:
        values = map(entry.get, ("mean", "sem", "n", "x"))
        return Curve.from_summary(recorded(entry["measure"]), *values)  # type: ignore[arg-type]

    asked: dict[Measure, Measure | Curve] = {m: m for m in map(recorded, record["measures"])}
    is_own = record["given_for"] is not None and records.has_fingerprint(data, record["given_for"])
    if is_own and record["pools_lengths"] and np.ptp(data.list_length):
        asked = {each.measure: each for each in map(curve, record["observed"])}
    elif is_own or not data.recalls.any():
        given = map(curve, compress(record["observed"], record["given"]))
        asked |= {each.measure: each for each in given}
    measures = list(asked.values())
    known = targets.weight_names(measures, data.lists)
    kept = ("repeats", "seed", "chi_square", "smooth_errors", "separate_repeats")
    options = {name: record[name] for name in kept}
    weights = {name: weight for name, weight in record["weights"].items() if name in known}
    return options | {"measures": measures, "weights": weights, "drop_uninformed": True}
