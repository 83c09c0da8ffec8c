"""Simulated subjects who differ from each other."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr.data import RecallData, StudyLists, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import records
from cmr.fitting.objective import checked_data
from cmr.fitting.records import model_from_record, model_record
from cmr.fitting.space import from_unit
from cmr.models import Model
from cmr.models.conditions import Conditions
from cmr.models.model import check_size, fitted_to
from cmr.models.parameters import Range
from cmr.models.plan import Plan, with_names
from cmr.seeds import Seed, seed_number
from cmr.studies.hierarchy import expit
from cmr.studies.result import frame
from cmr.studies.runner import derived_seed

if TYPE_CHECKING:
    from pandas import DataFrame

_WIDEST_SCALE = 6.0
_NORMAL_GRID = np.linspace(-8, 8, 641)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL_GRID**2) / 2) / np.exp(-(_NORMAL_GRID**2) / 2).sum()


class Population:
    """A model whose parameters differ between subjects.

    Each parameter is logit-normal within its range. Use a population for a power analysis:
    simulations of identical subjects vary far less than experiments do.

    Parameters
    ----------
    model : Model
        Gives each parameter's mean over subjects.
    spread : mapping
        From a parameter to its standard deviation over subjects, in its own units.
    bounds : mapping, optional
        From a parameter to the (low, high) that its values stay within. By default, its search
        range.
    correlations : mapping, optional
        The correlations of the logits, as ``{"noise": {"leak": 0.5}}``. Other pairs have none.

    Examples
    --------
    >>> import cmr
    >>> people = Population(cmr.LuceCMR(), {"encoding_drift_rate": 0.1})
    >>> lists = StudyLists(list_length=12, subject=list(range(2000)))
    >>> people.draw(lists, seed=0)["encoding_drift_rate"].agg(["mean", "std"]).round(2).tolist()
    [0.75, 0.1]
    >>> people.simulate(lists[:20], repeats=5, seed=0)
    <RecallData: lists=100, length=12, subjects=20>
    """

    def __init__(
        self,
        model: Model,
        spread: Mapping[str, float],
        bounds: Mapping[str, Any] | None = None,
        correlations: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"model must be one such as cmr.CMR(), not {model!r}")
        if not isinstance(spread, Mapping) or not isinstance(bounds, Mapping | None):
            raise InputError("spread and bounds take dicts, such as spread={'noise': 0.05}")
        for name in (bounds or {}).keys() - spread.keys():
            raise InputError(f"{name} has bounds but no spread; give it one, or drop them")
        self.model: Model = with_names(model, spread)
        for name, sd in spread.items():
            if not (isinstance(sd, Real) and 0 <= sd < np.inf):
                raise InputError(f"the spread of {name} is {sd!r}; give a number of 0 or more")
        self.spread = {name: float(sd) for name, sd in spread.items()}
        self._root = _correlation_root(list(spread), {} if correlations is None else correlations)
        self.correlations = {name: dict(row) for name, row in (correlations or {}).items()}
        self.bounds: dict[str, Range] = {}
        plan = Plan(self.model, StudyLists(1, 1))
        for name in spread:
            # The range of a slope depends on its field, so it waits for the lists.
            if not model.declaration(name).slope:
                self.bounds[name] = plan.range(name, (bounds or {}).get(name))
                self._normal(name, plan)
            elif name in (bounds or {}):
                self.bounds[name] = model.declaration(name).check_range((bounds or {})[name])

    def __repr__(self) -> str:
        return f"Population({self.model!r}, spread={self.spread})"

    def _normal(self, name: str, plan: Plan) -> tuple[float, float]:
        """The location and scale of the logit that give the model's value and its spread."""
        from scipy.optimize import brentq

        mean, sd = float(self.model.value(name)), self.spread[name]
        bounds, warp = plan.range(name, self.bounds.get(name)), plan.declaration(name).warp
        if not sd:
            return 0.0, 0.0
        if not bounds[0] < mean < bounds[1]:
            raise InputError(
                f"{name} is {mean:g}, so it cannot vary within {bounds[0]:g} to {bounds[1]:g}; "
                "give a value inside that range, or other bounds"
            )

        def location(scale: float) -> float:
            return float(brentq(lambda z: moments(z, scale, bounds, warp)[0] - mean, -800, 800))

        def spread(scale: float) -> float:
            return moments(location(scale), scale, bounds, warp)[1]

        if sd > (widest := spread(_WIDEST_SCALE)):
            raise InputError(
                f"with a mean of {mean:g} within {bounds[0]:g} to {bounds[1]:g}, the spread of "
                f"{name} can be at most {widest:.2g}, not {sd:g}; lower it, or widen the bounds"
            )
        scale = 0.0 if spread(0) >= sd else brentq(lambda s: spread(s) - sd, 0, _WIDEST_SCALE)
        return location(scale), scale

    def draw(self, lists: StudyLists | RecallData, seed: Seed = None) -> "DataFrame":
        """Draw each subject's values. With the same seed, `simulate` uses the same values.

        Returns
        -------
        DataFrame
            A row for each subject of the lists, and a column for each parameter with a spread.
        """
        lists = study_lists_of(lists)
        table = frame(self._values(lists, seed_number(seed)))
        return table.set_index(lists.subjects[0]).rename_axis("subject")

    def _values(self, lists: StudyLists, seed: int) -> list[dict[str, float]]:
        plan, n_subjects, columns = Plan(self.model, lists), len(lists.subjects[0]), {}
        streams = (np.random.default_rng(derived_seed(seed, "values", n)) for n in self.spread)
        normals = np.reshape([rng.standard_normal(n_subjects) for rng in streams], (-1, n_subjects))
        for name, own in zip(self.spread, self._root @ normals, strict=True):
            location, scale = self._normal(name, plan)
            logits = location + scale * own
            bounds, warp = plan.range(name, self.bounds.get(name)), plan.declaration(name).warp
            drawn = from_logit(logits, bounds, warp)
            columns[name] = drawn if scale else np.full(n_subjects, self.model.value(name))
        return [{n: float(each[i]) for n, each in columns.items()} for i in range(n_subjects)]

    def simulate(
        self,
        lists: StudyLists | RecallData,
        repeats: int = 1,
        seed: Seed = None,
        threads: int | None = None,
    ) -> RecallData:
        """Simulate recall of each list, with new values for each subject.

        Parameters
        ----------
        repeats : int
            Simulations of each list, all by the same subject.
        seed : int, SeedSequence or Generator, optional
            Without one, every call draws a new sample of subjects, as a power analysis needs.

        Returns
        -------
        RecallData
            The rows are ordered as by `Model.simulate`.
        """
        lists, seed = checked_data(self.model, lists).lists, seed_number(seed)
        self.model.check(lists)
        conditions = Conditions(self.model, lists)
        for name in self.spread:
            # These lists may be only some of the conditions that were fitted.
            under = self.model.fitted_under
            if not under or name not in under.names:
                conditions.require_reach(name)
                self._require_everyone(name, conditions)
        labels, codes = lists.subjects
        if len(labels) < 2:
            raise InputError("these lists have one subject, so none can differ; give several")
        # A subject may lack a condition that the lists as a whole have.
        model = fitted_to(self.model, lists)
        models = [model.replace(**values) for values in self._values(lists, seed)]
        return simulate_each(models, codes, lists, repeats, seed, threads)

    def _require_everyone(self, name: str, conditions: Conditions) -> None:
        """Refuse a spread that would leave out the subjects who have only a level's value."""
        subject = conditions.lists.subjects[1]
        for level, declared in conditions.varied.items():
            if declared.name == name and not declared.slope and level not in self.spread:
                own, plain = (subject[conditions.reach(each)] for each in (level, name))
                if not np.isin(own, plain).all():
                    raise InputError(
                        f"some subjects have only {level}, so the spread of {name} would not "
                        f"reach them; give {level} a spread too, which may be 0"
                    )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        own = {"spread": self.spread, "bounds": self.bounds, "correlations": self.correlations}
        return model_record(self.model) | own

    @classmethod
    def load(cls, path: records.PathLike) -> "Population":
        """Read the population that `fit_each` found with partial pooling.

        Parameters
        ----------
        path : str or path
            That study's `study.json`.
        """
        record = records.read(path, "cmr study").get("population")
        if record is None:
            raise InputError(
                f"{path} holds no population; run fit-each with --pooling partial, and with more "
                "--max-draws if its notes say that a result was withheld"
            )
        try:
            record = records.upgrade(record)
            parts = (record[name] for name in ("spread", "bounds", "correlations"))
            return cls(model_from_record(record), *parts)
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"the population in {path} is damaged ({error!r})") from None


def _correlation_root(names: list[str], correlations: Any) -> Array:
    """The Cholesky factor of the correlations between these names."""
    is_nested = isinstance(correlations, Mapping) and all(
        isinstance(row, Mapping) for row in correlations.values()
    )
    if not is_nested:
        raise InputError("correlations takes a dict of dicts, such as {'noise': {'leak': 0.5}}")
    matrix = np.eye(len(names))
    for first, row in correlations.items():
        for second, value in row.items():
            for name in {first, second}.difference(names):
                raise InputError(f"{name} has a correlation but no spread; give it one")
            i, j = names.index(first), names.index(second)
            is_valid = isinstance(value, Real) and abs(float(value)) <= 1
            if not is_valid or matrix[i, j] not in (0, value):
                raise InputError(
                    f"the correlation of {first} with {second} is {value!r}; give each pair one "
                    "number between -1 and 1"
                )
            matrix[i, j] = matrix[j, i] = value
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError("no population can have all of these correlations; weaken some") from None


def from_logit(logits: Any, bounds: Range, warp: int) -> Array:
    """A parameter's values, from the logits of their places in its range."""
    return from_unit(expit(logits), [bounds], [warp])


def moments(location: float, scale: float, bounds: Range, warp: int) -> tuple[float, float]:
    """The mean and standard deviation of a parameter whose logit is normal."""
    values = from_logit(location + scale * _NORMAL_GRID, bounds, warp)
    mean = values @ _NORMAL_WEIGHTS
    return float(mean), float(np.sqrt((values - mean) ** 2 @ _NORMAL_WEIGHTS))


def simulate_each(
    models: Sequence[Model],
    group_of: Array,
    lists: StudyLists,
    repeats: int,
    seed: int,
    threads: int | None,
) -> RecallData:
    """Simulate each list with the model of its group, and keep the lists in their order."""
    repeats = check_size(lists, repeats)
    parts = [
        model.simulate(lists[group_of == i], repeats, derived_seed(seed, "recall", i), threads)
        for i, model in enumerate(models)
    ]
    rows = np.argsort(np.repeat(group_of, repeats), kind="stable").argsort()
    width = max(part.recalls.shape[1] for part in parts)

    def joined(name: str, padding: int = 0) -> Any:
        if getattr(parts[0], name) is None:
            return None
        blocks = [getattr(part, name) for part in parts]
        padded = [
            np.pad(b, [(0, 0), (0, width - b.shape[1])], constant_values=padding) for b in blocks
        ]
        return np.concatenate(padded)[rows]

    recalled = joined("recalled", -1) if models[0].runs_sessions else None
    responses = joined("recalls"), joined("times"), repeats, recalled, joined("rejected")
    return RecallData.from_checked(lists, *responses)
