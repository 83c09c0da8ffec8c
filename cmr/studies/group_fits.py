"""The result of `fit_each`: its tables, and simulations from its fits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cmr.analysis import measure
from cmr.data import RecallData, StudyLists, arrays, study_lists_of
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import FitResult
from cmr.fitting.space import bound_reached
from cmr.fitting.squared_error import AUTO_LISTS
from cmr.models.conditions import levels
from cmr.seeds import Seed, seed_number
from cmr.studies.pooled_fits import Distribution
from cmr.studies.population import Population, simulate_each
from cmr.studies.posterior import Posterior
from cmr.studies.result import StudyResult, frame
from cmr.studies.spec import FitSpec, criteria, errors_of

if TYPE_CHECKING:
    from pandas import DataFrame, Series

GROUP_MEASURES = ("recall_count", "temporal_factor", "source_factor", "semantic_factor")
_SAMPLED_TABLES = ("effects", "common", "correlations")


@dataclass(frozen=True, repr=False)
class GroupFits(StudyResult):
    """The result of `fit_each`.

    Attributes
    ----------
    outcome, remarks
        As in `StudyResult`.
    by : list of str
        The fields that define the groups.
    groups : dict
        From each group's name to its values of those fields.
    sizes : dict
        From each group's name to its number of lists.
    spec : FitSpec
        The loss and the search settings.
    distribution : Distribution or None
        With partial pooling, the parameters' distribution over groups. `summary` tabulates it.
    """

    TABLES: ClassVar = {"fits": "to_frame", "summary": "summary", "predictions": "predictions"}

    by: list[str]
    groups: dict[str, tuple[Any, ...]]
    sizes: dict[str, int]
    spec: FitSpec
    distribution: Distribution | None

    @cached_property
    def named_fits(self) -> dict[str, FitResult]:
        """Each fit under its group's name, such as "subject 3"."""
        functions = self.spec.loss.objective.functions
        return {
            name: replace(FitResult.from_dict(record), functions=functions)
            for name, record in self.outcome.results.items()
        }

    @cached_property
    def fits(self) -> dict[Any, FitResult]:
        """Each fit under its group's label, which is a tuple if there are several fields."""
        labels = {name: row if len(row) > 1 else row[0] for name, row in self.groups.items()}
        return {labels[name]: each for name, each in self.named_fits.items()}

    @property
    def free(self) -> list[str]:
        """The parameters that were fitted in any group."""
        return list(dict.fromkeys(name for each in self.fits.values() for name in each.free))

    @property
    def population(self) -> Population:
        """The fitted mean and spread, from which new subjects can be simulated."""
        if self.distribution is None:
            raise InputError(
                "noise inflates the spread of separate fits; fit with pooling='partial'"
            )
        if self.distribution.population is None:
            raise InputError("the population has not converged, as the notes say; raise max_draws")
        return self.distribution.population

    @property
    def between(self) -> list[str]:
        """The fields whose effects were estimated."""
        return list(self.outcome.settings.get("between", ()))

    @cached_property
    def fields(self) -> dict[str, Array]:
        """The (groups,) values of each field that is constant within groups, apart from `by`."""
        lists, found = self.spec.loss.data.lists, {}
        group_of = groups_of(lists, self.by)[0]
        firsts = np.unique(group_of, return_index=True)[1]
        for name in dict.fromkeys([*self.between, *lists.fields]):
            if (values := lists.field(name)).ndim == 1 and name not in self.by:
                missing, first = arrays.missing(values), firsts[group_of]
                if ((values == values[first]) | missing & missing[first]).all():
                    found[name] = values[firsts]
        return found

    @property
    def is_sampled(self) -> bool:
        """Whether a likelihood was pooled, so that there are draws from a posterior."""
        return bool(self.distribution and self.distribution.posterior)

    @property
    def _posterior(self) -> Posterior:
        if self.distribution is None or self.distribution.posterior is None:
            raise InputError(
                "only partial pooling under a likelihood draws from a posterior; fit LuceCMR with "
                "pooling='partial', or compare groups in one fit with result.contrast"
            )
        return self.distribution.posterior

    def effects(self, level: float = 0.9) -> "DataFrame":
        """A row per parameter and term of `between`, in the parameter's own units.

        A group's effect is its mean minus the first group's mean. A covariate's effect is the
        change in the mean for one unit. Effects are averaged over the subjects' other fields.

        Parameters
        ----------
        level : float
            The share of the posterior within the intervals.

        Returns
        -------
        DataFrame
            The columns are parameter, term, estimate, se, low, high, rhat and ess. An effect that
            has not converged is NaN, except for rhat and ess.
        """
        return self._posterior.effects(level)

    def correlations(self, level: float = 0.9) -> "DataFrame":
        """A row per pair of parameters: the correlation of their logits over subjects.

        Parameters
        ----------
        level : float
            The share of the posterior within the intervals.

        Returns
        -------
        DataFrame
            The columns are parameter, other, estimate, se, low, high, rhat and ess.
        """
        return self._posterior.correlations(level)

    def common(self, level: float = 0.9) -> "DataFrame":
        """A row per parameter that has one value for all subjects, such as `choice_sensitivity`.

        Parameters
        ----------
        level : float
            The share of the posterior within the intervals.

        Returns
        -------
        DataFrame
            The columns are parameter, estimate, se, low, high, rhat and ess.
        """
        return self._posterior.common(level)

    def to_arviz(self) -> Any:
        """Every draw, converged or not, in the parameters' own units.

        Returns
        -------
        xarray.DataTree
            The posterior has mean, sd, effect, correlation, common, and each subject's value.
        """
        posterior, labels = self._posterior, [self.groups[name] for name in self.named_fits]
        subjects = [row[0] if len(row) == 1 else ", ".join(map(str, row)) for row in labels]
        return posterior.to_arviz(subjects, getattr(self.distribution, "values", None))

    def tables(self) -> dict[str, "DataFrame"]:
        """Every table, by name. A pooled likelihood adds effects, common and correlations."""
        found = {name: getattr(self, name)() for name in _SAMPLED_TABLES if self.is_sampled}
        return super().tables() | {name: table for name, table in found.items() if len(table)}

    def to_frame(self) -> "DataFrame":
        """A row per group: its fields, lists, estimates and their errors, and its loss.

        Every field that is constant within groups is a column. A parameter's standard error is in
        the column NAME_se. NAME_reliability is 1 minus the ratio of the squared error to the
        parameter's variance over groups. `open` names the parameters whose values should not be
        interpreted, `on_bound` names the parameters on a bound, and `error` says why a group
        has no fit. A parameter that was not fitted in a group is NaN there.
        """
        columns = [name + end for name in self.free for end in ("", "_se", "_reliability")]
        rows = []
        for group, size in self.sizes.items():
            row: dict[str, Any] = {"lists": size, **dict.fromkeys(columns, np.nan)}
            if result := self.named_fits.get(group):
                for name, error in errors_of(result).items():
                    row |= {name: result.parameters[name], f"{name}_se": error}
                row |= {"loss": result.loss} if self.distribution else criteria(result)
                row |= {"open": " ".join(_open(result)), "on_bound": " ".join(_on_bound(result))}
                if self.distribution and self.distribution.rhat:
                    row["rhat"] = self.distribution.rhat[group]
            rows.append(row)
        table = frame(rows).fillna({"open": "", "on_bound": ""})
        for name in self.free:
            table[f"{name}_reliability"] = (1 - self._error_shares(table, name)).clip(lower=0)
        table["error"] = [self.failures.get(group, "") for group in self.groups]
        fields = {f"group_{n}" if n in table else n: own for n, own in self.fields.items()}
        return self._labelled(list(self.groups), frame(fields).join(table) if fields else table)

    def _error_shares(self, table: "DataFrame", name: str) -> "Series":
        """Each group's squared error, as a share of the parameter's variance over groups."""
        squares = table[f"{name}_se"] ** 2
        if self.distribution and self.distribution.values is not None:
            # An error that all subjects share does not blur the differences between them.
            draws = np.concatenate(self.distribution.values[..., self.free.index(name)])
            n, offsets = draws.shape[1], draws - draws.mean(axis=1, keepdims=True)
            squares.loc[squares.notna()] = offsets.var(axis=0) * n / (n - 1)
        # Errors add to the variance of separate estimates, and shrink that of pooled estimates.
        variance = table[[name]].var().iloc[0] + (squares.mean() if self.distribution else 0)
        return squares / (variance or np.nan)

    def summary(self) -> "DataFrame":
        """A row per parameter: its mean, spread and reliability over groups.

        With partial pooling these describe the fitted distribution. Under a likelihood the mean
        and the SD then each have a 90% interval, R-hat and ESS. Without pooling they describe the
        estimates, whose spread includes their errors. `open` and `on_bound` count fits.
        """
        fits = self.to_frame()
        table = fits[self.free].describe().T.drop(columns=["min", "max"])
        table.columns = ["fits", "mean", "sd", "lower_quartile", "median", "upper_quartile"]
        table.insert(2, "mean_se", table["sd"] / np.sqrt(table["fits"]))
        shares = np.array([self._error_shares(fits, name).mean() for name in self.free])
        table["reliability"] = np.maximum(1 - shares, 0)
        left_open = [name for each in self.fits.values() for name in _open(each)]
        bound = [name for each in self.fits.values() for name in _on_bound(each)]
        table["open"] = [left_open.count(name) for name in self.free]
        table["on_bound"] = [bound.count(name) for name in self.free]
        if self.distribution is not None:
            table = table.assign(**self.distribution.columns)
        return table.astype({"fits": int}).reset_index(names="parameter")

    def simulate(
        self,
        lists: StudyLists | RecallData | None = None,
        repeats: int = 1,
        seed: Seed = None,
        threads: int | None = None,
    ) -> RecallData:
        """Simulate each group's lists with that group's own values.

        Parameters
        ----------
        lists : StudyLists or RecallData, optional
            Lists of the same groups, such as held-out ones. By default, the fitted lists.
        repeats : int
            Simulations of each list.

        Returns
        -------
        RecallData
            The rows are ordered as by `Model.simulate`.
        """
        lists = study_lists_of(self.fitted_data if lists is None else lists)
        group_of, groups = groups_of(lists, self.by)
        if not groups:
            raise InputError("there are no lists to simulate; check the selection")
        for name in (name for name in groups if name not in self.named_fits):
            raise InputError(f"{name} has no fit; leave its lists out")
        models = [self.named_fits[name].model for name in groups]
        return simulate_each(models, group_of, lists, repeats, seed_number(seed), threads)

    @cached_property
    def fitted_data(self) -> RecallData:
        """The lists of the groups that have a fit."""
        data = self.spec.loss.data
        group_of, groups = groups_of(data.lists, self.by)
        return data[np.array([name in self.named_fits for name in groups])[group_of]]

    def predictions(self) -> "DataFrame":
        """A row per group and measure: observed, observed_se (over lists) and model."""
        return self._predictions.copy()

    @cached_property
    def _predictions(self) -> "DataFrame":
        data, names, rows = self.fitted_data, [], []
        group_of, groups = groups_of(data.lists, self.by)
        wanted = [*GROUP_MEASURES, *["first_recall_time"] * self.spec.loss.model.has_times]
        measures = [measure(name, pooled=True) for name in wanted]
        for number, name in enumerate(groups if self.spec.can_simulate else ()):
            own, model = data[group_of == number], self.named_fits[name].model
            simulated = model.simulate(own, -(-AUTO_LISTS // len(own)), seed=number)
            for each in (each for each in measures if not each.why_not(own)):
                observed, fitted = each(own), each(simulated)
                names.append(name)
                rows.append((each.name, *map(float, (observed.mean, observed.sem, fitted.mean))))
        return self._labelled(names, frame(rows, ["measure", "observed", "observed_se", "model"]))

    def _labelled(self, groups: list[str], table: "DataFrame") -> "DataFrame":
        fields = [f"group_{name}" if name in table else name for name in self.by]
        return frame([self.groups[name] for name in groups], fields).join(table)

    def _record(self) -> dict[str, Any]:
        population = self.distribution and self.distribution.population
        record: dict[str, Any] = {"population": population and population.to_dict()}
        for name in ("summary", *_SAMPLED_TABLES) if self.is_sampled else ():
            record[name] = getattr(self, name)().replace({np.nan: None}).to_dict("records")
        return super()._record() | record


def _open(result: FitResult) -> list[str]:
    return result.open if result.uncertainty else []


def _on_bound(result: FitResult) -> list[str]:
    values = result.parameters
    return [n for n, ends in result.bounds.items() if bound_reached(float(values[n]), ends)]


def groups_of(lists: StudyLists, by: list[str]) -> tuple[Array, dict[str, tuple[Any, ...]]]:
    """Each list's group number, and a dict from each group's name to its values of `by`."""
    if not by or len(set(by)) < len(by):
        raise InputError(f"by is {by}; name each per-list field once, such as 'subject'")
    for field in by:
        if lists.field(field).ndim != 1:
            raise InputError(f"{field!r} has a value per item; group by a per-list field")
    words, codes = zip(*(levels(lists, field) for field in by), strict=True)
    labels = [arrays.encode(field, lists.field(field))[0].tolist() for field in by]
    found, group_of = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    names = [", ".join(f"{by[i]} {words[i][code]}" for i, code in enumerate(row)) for row in found]
    values = [tuple(labels[i][code] for i, code in enumerate(row)) for row in found]
    return group_of.ravel(), dict(zip(names, values, strict=True))
