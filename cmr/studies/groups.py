"""One fit for each subject, or each group of lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr.data import RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import FitResult, fit
from cmr.fitting.bounds import bound_reached
from cmr.losses.free import default_free
from cmr.models import Model
from cmr.models.parameters import applies, levels, split_name
from cmr.studies.plan import Plan, criteria, design_model, reusable, whole_record
from cmr.studies.runner import Runner, Study, derived_seed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class GroupFits(Study):
    """What `fit_each` found. `groups` holds each group's values of the fields in `by`."""

    by: list[str]
    groups: list[tuple[Any, ...]]
    sizes: list[int]
    plan: Plan

    @cached_property
    def fits(self) -> dict[Any, FitResult]:
        """Each fit under its group's label, which is a tuple if there are several fields."""
        functions = [each for each in getattr(self.plan.loss, "measures", ()) if each.function]
        return {
            self._key(task): replace(FitResult.from_dict(record), functions=functions)
            for task, record in self.outcome.results.items()
        }

    def _key(self, task: int) -> Any:
        return self.groups[task] if len(self.by) > 1 else self.groups[task][0]

    @property
    def free(self) -> list[str]:
        """The parameters that were fitted in any group."""
        return list(dict.fromkeys(name for each in self.fits.values() for name in each.free))

    def to_frame(self) -> "pd.DataFrame":
        """A row per group: its fields, lists, parameters, loss, `on_bound` and `error`.

        A parameter that was not fitted in a group is NaN there.
        """
        import pandas as pd

        rows = []
        for task, size in enumerate(self.sizes):
            row: dict[str, Any] = {"lists": size, **dict.fromkeys(self.free, np.nan)}
            if result := self.fits.get(self._key(task)):
                row |= {name: result.parameters[name] for name in result.free} | criteria(result)
                bound = [n for n, ends in result.bounds.items() if bound_reached(row[n], ends)]
                row["on_bound"] = " ".join(bound)
            rows.append(row)
        table = pd.DataFrame(rows).fillna({"on_bound": ""})
        table["error"] = [self.outcome.errors.get(task, "") for task in range(len(rows))]
        names = [f"group_{name}" if name in table else name for name in self.by]
        return pd.DataFrame(self.groups, columns=names).join(table)

    def summary(self) -> "pd.DataFrame":
        """A row per parameter: its spread over groups, and how many fits put it on a bound."""
        import pandas as pd

        rows = []
        for name in self.free:
            fits = [each for each in self.fits.values() if name in each.bounds]
            values = pd.Series([each.parameters[name] for each in fits], dtype=float)
            rows.append(
                {
                    "parameter": name,
                    "fits": len(fits),
                    "mean": values.mean(),
                    "sd": values.std(),
                    "lower_quartile": values.quantile(0.25),
                    "median": values.median(),
                    "upper_quartile": values.quantile(0.75),
                    "on_bound": sum(bool(bound_reached(v, fits[0].bounds[name])) for v in values),
                }
            )
        return pd.DataFrame(rows)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        return {"fits": self.to_frame(), "summary": self.summary()}

    def _remarks(self) -> list[str]:
        remarks = list(self.plan.loss.notes)
        for task, record in self.outcome.results.items():
            left = [note for note in record["notes"] if note.startswith(("Held", "Left out"))]
            name = self.outcome.names[task]
            remarks += [f"For {name}: {note}" for note in left if note not in self.plan.loss.notes]
        return remarks


def fit_each(
    model: Model,
    data: RecallData,
    by: str | Sequence[str] = "subject",
    seed: int = 0,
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
    seed : int
        A group's search depends only on this and its label, not on which others are fitted.
    **options
        Those of `cmr.fit`, and of `Runner`.

    Examples
    --------
    >>> import cmr
    >>> lists = RecallData([[]] * 100, list_length=8, subject=["a", "b"] * 50)
    >>> data = cmr.LuceCMR().simulate(lists)
    >>> list(fit_each(cmr.LuceCMR(), data, free=["learning_rate"], jobs=1).fits)
    ['a', 'b']
    """
    runner, options = Runner.take(options), reusable(options)
    plan = Plan.of(model, data, options)
    by = [by] if isinstance(by, str) else list(by)
    if not by or len(set(by)) < len(by):
        raise InputError(f"by is {by}; name each per-list field once, such as 'subject'")
    lists = data.lists
    for field in by:
        if lists.field(field).ndim != 1:
            raise InputError(f"{field!r} has a value per item; group by a per-list field")
    words, codes = zip(*(levels(lists, field) for field in by), strict=True)
    found, group = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    group = group.ravel()
    labels = [arrays.encode(field, lists.field(field))[0].tolist() for field in by]
    groups = [tuple(labels[i][code] for i, code in enumerate(row)) for row in found]
    names = [", ".join(f"{by[i]} {words[i][code]}" for i, code in enumerate(row)) for row in found]
    seeds = [derived_seed(seed, "group", name) for name in names]
    # Each group gets its own loss, so that it leaves out what its own lists cannot inform.
    work = partial(_fit_group, model, data, options, group, seeds)
    settings = {"study": "fits", "by": by, "seed": seed, "given": sorted(options)}
    outcome = runner.run(work, names, plan.settings() | settings)
    return GroupFits(outcome, by, groups, np.bincount(group).tolist(), plan)


def _fit_group(
    model: Model,
    data: RecallData,
    options: dict[str, Any],
    group: Array,
    seeds: list[int],
    task: int,
    threads: int,
) -> dict[str, Any]:
    own = data[group == task]
    if not (own.recalls > 0).any():
        raise InputError("no studied item was recalled, so there is nothing to fit")
    options = options | _narrowed(model, own, options)
    result = fit(model, own, seed=seeds[task], threads=threads, progress=False, **options)
    return whole_record(result)


def _narrowed(model: Model, own: RecallData, options: dict[str, Any]) -> dict[str, Any]:
    """`free` and `bounds`, less the parameters that only other groups' lists inform."""
    lists, free, changes = own.lists, options.get("free"), {}
    if free is None:
        names = default_free(design_model(model, own, options), lists)
    else:
        names = [n for n in ([free] if isinstance(free, str) else free) if applies(lists, n).any()]
        changes["free"] = {n: free[n] for n in names} if isinstance(free, Mapping) else names
    if "bounds" in options:
        kept = {*names, *(split_name(name)[0] for name in names)}
        changes["bounds"] = {n: ends for n, ends in options["bounds"].items() if n in kept}
    return changes
