"""One fit for each subject or group of lists, apart or with partial pooling."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError, unknown, whole_number
from cmr.fitting import FitResult, fit
from cmr.fitting.losses import plan_of
from cmr.fitting.squared_error import AUTO_LISTS
from cmr.models import Model
from cmr.models.conditions import Conditions
from cmr.notes import of_kind
from cmr.seeds import Seed, seed_number
from cmr.studies.group_fits import GroupFits, groups_of
from cmr.studies.pooled_fits import Pooling
from cmr.studies.pooled_likelihood import pool_likelihood
from cmr.studies.pooled_moments import pool_moments
from cmr.studies.runner import Record, Runner, check_task_count, derived_seed
from cmr.studies.spec import FitSpec, refuse_columns, restricted, reusable, whole_record

_MOST_REPEATS = 14
"""The default limit on simulations of each list. With this many, the noise of the simulations is
small beside a group's sampling error."""


def fit_each(
    model: Model,
    data: RecallData,
    by: str | Sequence[str] = "subject",
    seed: Seed = 0,
    *,
    pooling: str = "none",
    between: str | Sequence[str] | None = None,
    max_draws: int | None = None,
    **options: Any,
) -> GroupFits:
    """Fit each subject, or each group of lists.

    A group that cannot be fitted is listed in the result's `failures`, and the rest go on.

    Parameters
    ----------
    by : str or sequence of str
        Per-list fields. Each combination of their values is a group.
    pooling : {"none", "partial"}
        With "none", a group's fit depends only on the group's lists, its label and the seed.
        "partial" also estimates the parameters' distribution over groups, and shrinks each group's
        estimates toward the mean. Less certain estimates shrink more. Prefer "partial" when
        each group has few lists.
    between : str or sequence of str, optional
        Fields with one value per subject. Their effects on every parameter are estimated, as
        `GroupFits.effects`. A numeric field with more than two values is a covariate. Any other
        field defines groups. This needs partial pooling and a likelihood.
    max_draws : int, optional
        Partial pooling of a likelihood stops when it has converged, or after the block of draws
        that reaches this number. By default 20,000.
    **options
        Keywords of `cmr.fit` and of `Runner`. Partial pooling starts from a fit to all lists, and
        the search options apply to that fit.

    Examples
    --------
    >>> import cmr
    >>> lists = cmr.StudyLists(list_length=8, subject=list("abcde") * 20)
    >>> data = cmr.LuceCMR().simulate(lists, seed=0)
    >>> found = fit_each(cmr.LuceCMR(), data, pooling="partial", free=["learning_rate"], jobs=1)
    >>> list(found.fits)
    ['a', 'b', 'c', 'd', 'e']
    """
    runner, options, seed = Runner.take(options), reusable(options), seed_number(seed)
    if pooling not in ("none", "partial"):
        raise unknown("pooling", pooling, ["none", "partial"])
    spec = FitSpec.of(model, data, options)
    refuse_columns(spec.loss.names, "lists loss aic bic tic open on_bound rhat error")
    by = [by] if isinstance(by, str) else list(by)
    is_sampled = pooling == "partial" and spec.loss.objective.is_likelihood
    fields = _between_fields(between, is_sampled, by)
    if max_draws is not None and not is_sampled:
        raise InputError("max_draws is for partial pooling of a likelihood; leave it out")
    group_of, groups = groups_of(data.lists, by)
    check_task_count(len(groups))
    sessions = data.lists.sessions
    if model.runs_sessions and len({*zip(sessions, group_of, strict=True)}) > len({*sessions}):
        raise InputError(
            f"{type(model).__name__} runs whole sessions, which groups by {' and '.join(by)} would "
            "cut; group by subject or session, or let a parameter differ by that field"
        )
    if is_sampled and (names := _free_in_no_group(model, data, options, spec, group_of)):
        spec = FitSpec.of(model.hold(*names), data, options)
    sizes = dict(zip(groups, np.bincount(group_of).tolist(), strict=True))
    number_of = {name: number for number, name in enumerate(groups)}
    settings: dict[str, Any] = {"study": "fits", "by": by, "pooling": pooling, "seed": seed}
    settings |= spec.settings() | {"given": sorted(options)}

    def data_of(name: str) -> RecallData:
        own = data[group_of == number_of[name]]
        if not (own.recalls > 0).any():
            raise InputError("no studied item was recalled, so there is nothing to fit")
        return own

    if pooling == "partial":
        job = Pooling(spec, list(groups), group_of, data_of, seed, runner, settings)
        if is_sampled:
            most = whole_number("max_draws", 20_000 if max_draws is None else max_draws, 1)
            settings["between"] = fields
            outcome, notes, found = pool_likelihood(job, fields, _common(spec, options), most)
        else:
            outcome, notes, found = pool_moments(job)
        return GroupFits(outcome, notes, by, groups, sizes, spec, found)

    # A loss that is given as an object or a function has its own number of simulations.
    is_auto = settings["loss"].get("repeats") == "auto" and not callable(options.get("loss"))

    def fit_group(name: str, threads: int) -> Record:
        own, own_seed = data_of(name), derived_seed(seed, "group", name)
        # A new loss for each group leaves out what that group's lists cannot inform.
        keywords = _narrowed(model, own, options)
        if is_auto and len(own) * _MOST_REPEATS < AUTO_LISTS:
            keywords["repeats"] = _MOST_REPEATS
        if spec.loss.objective.is_noisy:
            # One group's lists seldom determine enough for a search to count as converged.
            keywords.setdefault("best_of", 1)
        result = fit(model, own, seed=own_seed, threads=threads, progress=False, **keywords)
        return whole_record(result, own)

    outcome = runner.run({name: partial(fit_group, name) for name in groups}, settings)
    notes = [*spec.loss.notes, *_group_notes(outcome.results, spec.loss.notes)]
    return GroupFits(outcome, notes, by, groups, sizes, spec, None)


def _between_fields(between: Any, is_sampled: bool, by: list[str]) -> list[str]:
    fields = [] if between is None else [between] if isinstance(between, str) else between
    if not isinstance(fields, Sequence) or not all(isinstance(each, str) for each in fields):
        raise InputError(f"between takes names of fields, such as ['group'], not {between!r}")
    if fields and not is_sampled:
        raise InputError(
            "between needs pooling='partial' and a likelihood, such as LuceCMR's (--pooling "
            "partial --model luce). With any other model or loss, let a parameter differ by "
            f"{fields[0]} in one fit (cmr fit --vary NAME={fields[0]}), and test that with "
            "result.contrast"
        )
    if fields and by != ["subject"]:
        raise InputError(
            f"between compares subjects, but by is {by}; leave by out, and let parameters differ "
            "by any field that varies within a subject"
        )
    if "subject" in fields:
        raise InputError(
            "between takes a field that groups or describes the subjects, such as 'group' or "
            "'age', not 'subject' itself"
        )
    return list(fields)


def _free_in_no_group(
    model: Model, data: RecallData, options: dict[str, Any], spec: FitSpec, group_of: Array
) -> list[str]:
    """The parameters that a fit to all lists frees, but that no fit to one group would.

    An example is `stop_length_slope` if each subject has one list length. The subjects' own values
    of `stop_log_odds` then show the effect of length.
    """
    if callable(options.get("loss")):
        return []
    names = set(spec.loss.names) - set(options.get("bounds", ()))
    for number in np.unique(group_of):
        if names:
            own = data[group_of == number]
            names -= set(plan_of(model, own, _narrowed(model, own, options).get("free")).free)
    return sorted(names)


def _common(spec: FitSpec, options: dict[str, Any]) -> list[str]:
    """The free parameters that pooling gives one value for all groups."""
    loss = spec.loss
    # A loss that is given as an object names every one of its parameters.
    free = loss.names if callable(options.get("loss")) else options.get("free")
    plan = plan_of(loss.model, loss.data, free)
    return [name for name in plan.common if name in loss.names and name not in plan.named]


def _group_notes(records: dict[str, Record], shared: list[str]) -> list[str]:
    """Notes on what only some groups left out, and advice to pool if most fits are open."""
    groups_with: dict[str, list[str]] = {}
    for name, record in records.items():
        for note in of_kind(FitResult.from_dict(record).notes, "held", "left_out", "departure"):
            if note not in shared:
                groups_with.setdefault(note, []).append(name)
    notes = [f"For {'; '.join(names)}: {note}" for note, names in groups_with.items()]
    loose = sum(bool(record.get("open")) for record in records.values())
    if 2 * loose > len(records) > 2:
        notes.append(
            f"{loose} of {len(records)} fits leave a parameter open, so much of the spread between "
            "them is noise. Partial pooling (pooling='partial', or --pooling partial) does better."
        )
    return notes


def _narrowed(model: Model, data: RecallData, options: dict[str, Any]) -> dict[str, Any]:
    """The options without the levels and slopes that apply to none of these lists."""
    reach = Conditions(model, data.lists).reach
    options = restricted(options, lambda n: not model.declaration(n).fields or bool(reach(n).any()))
    if "bounds" in options:
        names = FitSpec.of(model, data, options | {"bounds": None}, options["bounds"]).loss.names
        kept = {*names, *(model.declaration(name).name for name in names)}
        options["bounds"] = {n: ends for n, ends in options["bounds"].items() if n in kept}
    return options
