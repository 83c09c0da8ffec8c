"""One fit for each subject, or each group of lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cmr.data import RecallData, StudyLists, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import FitResult, ParameterSpace, fit
from cmr.fitting.losses import adapt
from cmr.fitting.space import bound_reached
from cmr.models import Model
from cmr.models.conditions import applies, levels
from cmr.seeds import Seed, seed_number
from cmr.studies.result import StudyResult, frame
from cmr.studies.runner import Record, Runner, derived_seed
from cmr.studies.spec import FitSpec, criteria, restricted, reusable, whole_record

if TYPE_CHECKING:
    from pandas import DataFrame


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
    """

    TABLES: ClassVar = {"fits": "to_frame", "summary": "summary"}

    by: list[str]
    groups: dict[str, tuple[Any, ...]]
    sizes: dict[str, int]
    spec: FitSpec

    @cached_property
    def fits(self) -> dict[Any, FitResult]:
        """Each fit under its group's label, which is a tuple if there are several fields."""
        functions = [each for each in self.spec.loss.objective.measures if each.function]
        return {
            self._label(name): replace(FitResult.from_dict(record), functions=functions)
            for name, record in self.outcome.results.items()
        }

    def _label(self, name: str) -> Any:
        return self.groups[name] if len(self.by) > 1 else self.groups[name][0]

    @property
    def free(self) -> list[str]:
        """The parameters that were fitted in any group."""
        return list(dict.fromkeys(name for each in self.fits.values() for name in each.free))

    def to_frame(self) -> "DataFrame":
        """A row per group: its fields, lists, parameters, loss, `on_bound` and `error`.

        A parameter that was not fitted in a group is NaN there.
        """
        rows = []
        for group, size in self.sizes.items():
            row: dict[str, Any] = {"lists": size, **dict.fromkeys(self.free, np.nan)}
            if result := self.fits.get(self._label(group)):
                row |= {name: result.parameters[name] for name in result.free} | criteria(result)
                row["on_bound"] = " ".join(_on_bound(result))
            rows.append(row)
        table = frame(rows).fillna({"on_bound": ""})
        table["error"] = [self.failures.get(group, "") for group in self.groups]
        names = [f"group_{name}" if name in table else name for name in self.by]
        return frame(self.groups.values(), names).join(table)

    def summary(self) -> "DataFrame":
        """A row per parameter: its spread over groups, and how many fits put it on a bound."""
        table = self.to_frame()[self.free].describe().T.drop(columns=["min", "max"])
        table.columns = ["fits", "mean", "sd", "lower_quartile", "median", "upper_quartile"]
        bound = [name for each in self.fits.values() for name in _on_bound(each)]
        table["on_bound"] = [bound.count(name) for name in self.free]
        return table.astype({"fits": int}).reset_index(names="parameter")


def _on_bound(result: FitResult) -> list[str]:
    return [
        n for n, ends in result.bounds.items() if bound_reached(float(result.parameters[n]), ends)
    ]


def fit_each(
    model: Model,
    data: RecallData,
    by: str | Sequence[str] = "subject",
    seed: Seed = 0,
    **options: Any,
) -> GroupFits:
    """Fit each subject, or each group of lists, on its own.

    A group that cannot be fitted is listed in the result's `failures`, and the rest go on.

    Parameters
    ----------
    model : CMR or LuceCMR
    data : RecallData
    by : str or sequence of str
        Per-list fields. Each combination of their values is a group.
    seed : int, SeedSequence or Generator
        A group's search depends only on this and its label, not on which others are fitted.
    **options
        Those of `cmr.fit`, and of `Runner`.

    Returns
    -------
    GroupFits

    Examples
    --------
    >>> import cmr
    >>> lists = cmr.StudyLists(list_length=8, subject=["a", "b"] * 50)
    >>> data = cmr.LuceCMR().simulate(lists)
    >>> list(fit_each(cmr.LuceCMR(), data, free=["learning_rate"], jobs=1).fits)
    ['a', 'b']
    """
    runner, options, seed = Runner.take(options), reusable(options), seed_number(seed)
    spec = FitSpec.of(model, data, options)
    by = [by] if isinstance(by, str) else list(by)
    group_of, groups = _groups(data, by)

    def fit_group(number: int, name: str, threads: int) -> Record:
        own = data[group_of == number]
        if not (own.recalls > 0).any():
            raise InputError("no studied item was recalled, so there is nothing to fit")
        # Each group gets its own loss, so that it leaves out what its own lists cannot inform.
        keywords = _narrowed(model, own.lists, options)
        own_seed = derived_seed(seed, "group", name)
        result = fit(model, own, seed=own_seed, threads=threads, progress=False, **keywords)
        return whole_record(result, own)

    tasks = {name: partial(fit_group, number, name) for number, name in enumerate(groups)}
    settings = {"study": "fits", "by": by, "seed": seed, "given": sorted(options)}
    outcome = runner.run(tasks, spec.settings() | settings)
    remarks = spec.loss.notes + [
        f"For {name}: {note}"
        for name, record in outcome.results.items()
        for note in record["notes"]
        if note.startswith(("Held", "Left out")) and note not in spec.loss.notes
    ]
    sizes = dict(zip(groups, np.bincount(group_of).tolist(), strict=True))
    return GroupFits(outcome, remarks, by, groups, sizes, spec)


def _groups(data: RecallData, by: list[str]) -> tuple[Array, dict[str, tuple[Any, ...]]]:
    """Each list's group number, and each group's values of the fields under the group's name."""
    if not by or len(set(by)) < len(by):
        raise InputError(f"by is {by}; name each per-list field once, such as 'subject'")
    for field in by:
        if data.lists.field(field).ndim != 1:
            raise InputError(f"{field!r} has a value per item; group by a per-list field")
    words, codes = zip(*(levels(data.lists, field) for field in by), strict=True)
    labels = [arrays.encode(field, data.lists.field(field))[0].tolist() for field in by]
    found, group_of = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    names = [", ".join(f"{by[i]} {words[i][code]}" for i, code in enumerate(row)) for row in found]
    values = [tuple(labels[i][code] for i, code in enumerate(row)) for row in found]
    return group_of.ravel(), dict(zip(names, values, strict=True))


def _narrowed(model: Model, lists: StudyLists, options: dict[str, Any]) -> dict[str, Any]:
    """The options, less the parameters that only other groups' lists inform."""
    options = restricted(options, lambda name: bool(applies(lists, name).any()))
    if "bounds" in options:
        free = options.get("free")
        names = ParameterSpace(adapt(model, lists, free)[0], lists, free).names
        kept = {*names, *(model.declaration(name).name for name in names)}
        options["bounds"] = {n: ends for n, ends in options["bounds"].items() if n in kept}
    return options
