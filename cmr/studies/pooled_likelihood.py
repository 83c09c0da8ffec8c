"""Partial pooling under a likelihood: a fit to all lists, and then the sampler."""

from dataclasses import replace
from functools import partial

import numpy as np

from cmr._progress import progress_bar
from cmr._threads import thread_count
from cmr.data import RecallData
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import ParameterSpace
from cmr.fitting.records import Checkpoint
from cmr.studies import sampler
from cmr.studies.between import Between
from cmr.studies.hierarchy import Draws, Hierarchy
from cmr.studies.pooled_fits import (
    Distribution,
    Pooling,
    population_of,
    require_groups,
    starting_logits,
    with_values,
)
from cmr.studies.posterior import MAX_RHAT, Convergence, Posterior, Quantities, first_few
from cmr.studies.runner import Outcome, Runner
from cmr.studies.spec import brief_record, has_own_code


def pool_likelihood(
    job: Pooling, fields: list[str], common: list[str], max_draws: int
) -> tuple[Outcome, list[str], Distribution]:
    """Each group's fit by name, the notes, and the distribution.

    The parameters in `common` have one value for all groups, which is sampled with the rest.
    """
    from scipy.special import expit
    from threadpoolctl import threadpool_limits

    loss = job.spec.loss
    names, failures, data, group_of = _usable(job)
    between = Between.of(data.lists, group_of, fields)
    for name in loss.names:
        for field in set(fields) & set(loss.model.declaration(name).fields):
            raise InputError(f"between already lets every parameter differ by {field}; drop {name}")

    def fit_all(threads: int) -> dict[str, object]:
        # The chains only start from this fit, so one search is enough.
        once = {} if "best_of" in job.settings["given"] else {"best_of": 1}
        return brief_record(job.spec.fit(data, job.seed, threads, **once), data)

    # The chains share memory, so they run on this process's threads, where BLAS would only spin.
    here = Runner(jobs=1, threads=job.runner.threads, progress=False)
    with job.checkpoint() as saved, threadpool_limits(1):
        fitted = here.stage(saved, {"all lists": fit_all}).results["all lists"]["values"]
        free = {name: ends for name, ends in loss.space.ranges.items() if name not in common}
        whole = ParameterSpace(job.model, data, free | loss.space.ranges)
        losses = loss.objective.on(data, job.model).by_group(group_of)
        shape = between.design, len(free), len(whole) - len(free)
        hierarchy = Hierarchy(lambda logits: -losses(whole.candidates_at(expit(logits))), *shape)
        start = starting_logits(whole, fitted)
        posterior, logits, rhats = _sample(job, hierarchy, start, whole, between, saved, max_draws)
        shared = posterior.draws.common.mean(axis=(0, 1)).tolist()
        model = job.model.replace(**dict(zip(posterior.common_names, shared, strict=True)))
        space, places = ParameterSpace(model, data, free), expit(logits.astype(np.float64))
        tasks = {}
        for name, own in zip(names, np.concatenate(places).swapaxes(0, 1), strict=True):
            own_model = with_values(model, space, space.from_unit(own.mean(axis=0)))
            tasks[name] = partial(
                job.group_fit, name, own_model, space, np.atleast_2d(np.cov(own.T))
            )
        outcome = here.run(tasks, job.settings | {"draws": len(np.concatenate(places))}, False)

    rhat = dict(zip(names, rhats.tolist(), strict=True))
    total = sum(record["loss"] for record in outcome.results.values())
    notes = [*loss.notes, *loss.objective.cautions(total), *posterior.notes()]
    for row in posterior.common(0.9).to_dict("records"):
        value = f"{row['estimate']:.3g}, 90% interval {row['low']:.3g} to {row['high']:.3g}"
        if np.isnan(row["estimate"]):
            value = "not converged"
        notes.append(
            f"All groups share one {row['parameter']} ({value}), because one group's lists cannot "
            "tell it from the parameters that it trades off with. The other intervals include its "
            "error."
        )
    if unsettled := [name for name in names if not rhat[name] <= MAX_RHAT]:
        notes.append(
            f"The chains disagree about {len(unsettled)} of {len(names)} groups, whose own "
            f"estimates are therefore rough: {first_few(unsettled)}. See the column rhat, and "
            "raise max_draws."
        )
    columns, population = posterior.summary(), None
    if posterior.has_population:
        population = population_of(model, space, columns, posterior.mean_correlations())
    found = Distribution(population, columns, posterior, space.from_unit(places), rhat)
    outcome = replace(outcome, failures=failures)
    return outcome, notes, found


def _usable(job: Pooling) -> tuple[list[str], dict[str, str], RecallData, Array]:
    """The groups that can be fitted, the failures, the usable lists, and each list's group."""
    failures = {}
    for name in job.groups:
        try:
            job.data_of(name)
        except InputError as error:
            failures[name] = str(error)
    names = [name for name in job.groups if name not in failures]
    require_groups(names, failures)
    kept = np.isin(job.groups, names)[job.group_of]
    data = job.spec.loss.data if kept.all() else job.spec.loss.data[kept]
    return names, failures, data, np.unique(job.group_of[kept], return_inverse=True)[1]


def _sample(
    job: Pooling,
    hierarchy: Hierarchy,
    start: Array,
    space: ParameterSpace,
    between: Between,
    saved: Checkpoint,
    max_draws: int,
) -> tuple[Posterior, Array, Array]:
    """Sample until convergence or `max_draws`.

    Returns the draws, the groups' logits, and the largest R-hat of each group's logits.
    """
    # A user's own code may not be safe on threads, and would hold Python's lock anyway.
    is_own = has_own_code(space.model, job.spec.loss.objective.functions)
    threads = 1 if is_own else thread_count(job.runner.threads)
    size = sampler.CHAINS * sampler.block_length(n_free := hierarchy.n_free)
    labels = space.names[:n_free], space.names[n_free:], [term.label for term in between.terms]
    blocks = sampler.blocks(hierarchy, start, job.seed, saved, threads)
    kept: list[Draws] = []
    quantities: list[Quantities] = []
    shown = {"desc": "Sampling", "unit": " draws", "postfix": "warming up"}
    with progress_bar(job.runner.progress, **shown) as bar:
        while True:
            kept.append(block := next(blocks))
            quantities.append(Quantities.of(block, space, between))
            posterior = Posterior(*labels, Quantities.joined(quantities))
            bar.set_postfix_str(posterior.progress, refresh=False)
            bar.update(size)
            if (is_last := len(kept) * size >= max_draws) or posterior.is_enough:
                logits = Draws.joined(kept).logits
                rhats = Convergence.rhat_of(logits).max(axis=1)
                if is_last or rhats.max() <= MAX_RHAT:
                    return posterior, logits, rhats
