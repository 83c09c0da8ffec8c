"""Bootstrap intervals over subjects."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr._threads import thread_count
from cmr.data import RecallData
from cmr.errors import InputError, whole_number
from cmr.fitting import FitResult
from cmr.fitting.bounds import bound_reached
from cmr.models import Model
from cmr.models.parameters import Range, split_name
from cmr.studies.plan import Plan, brief_record, reusable
from cmr.studies.runner import MAX_TASKS, Runner, Study, derived_seed

if TYPE_CHECKING:
    import pandas as pd

OPEN_SHARE = 1 / 3
OPEN_FACTOR = 10
"""A parameter is open if its interval spans this share of its search range, or this factor."""

_CLEARLY_BETTER = 2
"""In log-likelihood."""


@dataclass(frozen=True, repr=False)
class Bootstrap(Study):
    """What `bootstrap` found."""

    n_subjects: int
    asked_level: float

    @cached_property
    def fit(self) -> FitResult:
        """The fit to all of the data, which is the estimate."""
        return FitResult.from_dict(self.outcome.results[0])

    def samples(self) -> "pd.DataFrame":
        """A row per refit: its number, parameters and loss."""
        import pandas as pd

        refits = [(task, each) for task, each in self.outcome.results.items() if task]
        return pd.DataFrame([{"sample": i, **r["values"], "loss": r["loss"]} for i, r in refits])

    @property
    def level(self) -> float:
        """The intervals' confidence: as asked, or the most that so few refits can give."""
        from scipy.special import ndtri, stdtr

        n, refits = self.n_subjects, len(self.outcome.results) - 1
        reach = ndtri(refits / (refits + 1)) * np.sqrt((n - 1) / n)
        return min(self.asked_level, float(2 * stdtr(n - 1, reach) - 1))

    def to_frame(self) -> "pd.DataFrame":
        """A row per parameter: estimate, se, low, high, level, open, bound and share_on_bound."""
        import pandas as pd
        from scipy.special import ndtr, stdtrit

        # Plain percentiles are too narrow when subjects are few: widen them as t widens z.
        n, level = self.n_subjects, self.level
        tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 - level) / 2))
        samples, rows = self.samples(), []
        for name, bounds in self.fit.bounds.items():
            values, estimate = samples[name].to_numpy(), float(self.fit.parameters[name])
            low, high = np.quantile(values, [tail, 1 - tail], method="weibull")
            rows.append(
                {
                    "parameter": name,
                    "estimate": estimate,
                    "se": values.std(ddof=1),
                    "low": low,
                    "high": high,
                    "level": level,
                    "open": _is_open(low, high, bounds),
                    "bound": bound_reached(estimate, bounds),
                    "share_on_bound": np.mean([bool(bound_reached(v, bounds)) for v in values]),
                }
            )
        return pd.DataFrame(rows)

    def correlations(self) -> "pd.DataFrame":
        """(free, free) Pearson correlations between parameters over the refits."""
        return self.samples()[self.fit.free].corr()

    def tables(self) -> dict[str, "pd.DataFrame"]:
        correlations = self.correlations().rename_axis("parameter").reset_index()
        return {
            "intervals": self.to_frame(),
            "samples": self.samples(),
            "correlations": correlations.melt("parameter", None, "other", "correlation"),
        }

    def _remarks(self) -> list[str]:
        if self.level == self.asked_level:
            return self.fit.notes
        return [
            f"{len(self.outcome.results) - 1} refits of {self.n_subjects} subjects are too few for "
            f"{100 * self.asked_level:g}% intervals. Each one runs from the least refit to the "
            f"greatest, which gives {self.level:.0%}.",
            *self.fit.notes,
        ]


def _is_open(low: float, high: float, bounds: Range) -> bool:
    # A wide search range would hide a loose value, but next to a bound any factor is large.
    loose = low > 0 and high > OPEN_FACTOR * low and not bound_reached(low, bounds)
    return bool(loose or high - low > OPEN_SHARE * (bounds[1] - bounds[0]))


def bootstrap(
    model: Model,
    data: RecallData,
    samples: int = 100,
    seed: int = 0,
    *,
    level: float = 0.95,
    **options: Any,
) -> Bootstrap:
    """Fit the group, then refit it to subjects drawn with replacement.

    Each refit starts from its own random point, so the intervals take in both the sampling of
    subjects and whatever the search leaves undecided.

    Parameters
    ----------
    model : CMR or LuceCMR
    data : RecallData
    samples : int
        Refits.
    seed : int
    level : float
        The confidence of the intervals.
    **options
        Those of `cmr.fit`, and of `Runner`. `start` applies only to the fit to all of the data.

    Examples
    --------
    >>> import cmr
    >>> data = cmr.LuceCMR().simulate(RecallData([[]] * 100, 8, subject=list(range(10)) * 10))
    >>> found = bootstrap(cmr.LuceCMR(), data, 5, free=["learning_rate"], jobs=1)
    >>> found.samples().columns.tolist()
    ['sample', 'learning_rate', 'loss']
    """
    runner = Runner.take(options)
    plan = Plan.of(model, data, reusable(options))
    samples = whole_number("samples", samples, 2, MAX_TASKS - 1)
    whole_number("seed", seed, 0)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    n_subjects = len(data.lists.subjects[0])
    if n_subjects < 2:
        raise InputError("the data have one subject, and the bootstrap draws subjects; give more")
    conditions = [split_name(name)[1] for name in plan.loss.model.parameters]
    conditions += [pair for each in getattr(plan.loss, "measures", ()) for pair in each.where]
    if any(condition and condition[0] == "subject" for condition in conditions):
        raise InputError(
            "a parameter or measure is tied to one subject, whom a resample may lack; "
            "select the subjects first, or fit each of them"
        )
    names = ["all subjects", *(f"resample {number}" for number in range(1, samples + 1))]
    settings = plan.settings() | {"study": "bootstrap", "samples": samples, "seed": seed}
    outcome = runner.run(partial(_refit, plan, seed), names, settings)
    if 0 in outcome.errors or len(outcome.results) < 3:
        task, why = next(iter(outcome.errors.items()))
        raise InputError(f"too few fits could be done for intervals. {names[task]}: {why}")
    found = Bootstrap(outcome, n_subjects, float(level))
    return _escape_local_optimum(found, plan, seed, thread_count(runner.threads))


def _escape_local_optimum(found: Bootstrap, plan: Plan, seed: int, threads: int) -> Bootstrap:
    """Search again if a refit's values are clearly likelier, on all the data, than the estimate."""
    if plan.loss.kind != "likelihood":
        return found
    points = found.samples()[plan.loss.names].to_numpy()
    losses = plan.loss.with_threads(threads).batch(points)
    if losses.min() > found.fit.loss - _CLEARLY_BETTER:
        return found
    again = plan.fit(plan.data, seed, threads, start=points[losses.argmin()])
    note = (
        f"The search for the estimate stopped at a loss of {found.fit.loss:.1f}, but a refit's "
        f"values reach {losses.min():.1f} on the same data. A second search from them gave "
        f"{again.loss:.1f}, and the estimate is the better of the two searches. Refits can stop "
        "short too: raise best_of or budget."
    )
    best = min(found.fit, again, key=lambda each: each.loss)
    results = found.outcome.results | {0: replace(best, notes=[note, *best.notes]).to_dict()}
    return replace(found, outcome=replace(found.outcome, results=results))


def resample(data: RecallData, seed: int) -> RecallData:
    """Draw subjects with replacement. Each draw is a subject of its own, so it counts in full."""
    labels, codes = data.lists.subjects
    drawn = np.random.default_rng(seed).integers(len(labels), size=len(labels))
    rows = [np.flatnonzero(codes == subject) for subject in drawn]
    draw = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    return data[np.concatenate(rows)].replace(subject=draw)


def _refit(plan: Plan, seed: int, task: int, threads: int) -> dict[str, Any]:
    if task == 0:
        return plan.fit(plan.data, seed, threads).to_dict()
    drawn = resample(plan.data, derived_seed(seed, "resample", task))
    return brief_record(plan.refit(drawn, derived_seed(seed, "refit", task), threads))
