"""The draws of partial pooling in the parameters' own units: their convergence and tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.fitting import ParameterSpace
from cmr.fitting.space import from_unit
from cmr.fitting.uncertainty import upper_share
from cmr.notes import listed
from cmr.studies.between import Between
from cmr.studies.hierarchy import Draws, expit
from cmr.studies.result import frame

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_RHAT = 1.05
LEAST_ESS = 100
"""With fewer effective draws, or a higher R-hat, a quantity has not converged and is withheld."""

WANTED_ESS = 400
"""The sampler runs until every mean and effect has this many effective draws."""


def first_few(names: list[str]) -> str:
    """Up to five of the names, and how many more there are."""
    return listed([*names[:5], f"{len(names) - 5} more"] if len(names) > 5 else names)


class Quantities(NamedTuple):
    """What is reported of the population. Each array begins with (chains, draws).

    Attributes
    ----------
    mean, sd : (..., free)
        Over the subjects of all groups together.
    effect : (..., free, terms)
    correlation : (..., pairs)
        The correlations of the logits, in the order of `numpy.triu_indices`.
    common : (..., common)
        The values that all subjects share.
    quartiles : (..., 3, free)
    """

    mean: Array
    sd: Array
    effect: Array
    correlation: Array
    common: Array
    quartiles: Array

    @classmethod
    def of(cls, draws: Draws, space: ParameterSpace, between: Between) -> "Quantities":
        """`space` has the free parameters and then the common ones."""
        from scipy.special import ndtri

        n_free = draws.effects.shape[-1]

        def values_at(logits: Array, part: slice = slice(n_free)) -> Array:
            return from_unit(expit(logits), space.bounds[part], space.warps[part])

        nodes, weights = np.polynomial.hermite_e.hermegauss(24)
        weights /= weights.sum()
        spread = np.sqrt(draws.covariance.diagonal(0, -2, -1))[..., None, :] * nodes[:, None]

        def moments(design: Array) -> Array:
            """The mean of the values and of their squares, over subjects with these rows."""
            total = np.zeros((2, *draws.effects.shape[:2], n_free))
            for row, count in zip(*np.unique(design, axis=0, return_counts=True), strict=True):
                values = values_at((row @ draws.effects)[..., None, :] + spread)
                total += count / len(design) * np.array([weights @ values, weights @ values**2])
            return total

        mean, square = moments(between.design)
        effect = np.empty((*mean.shape, len(between.terms)))
        for index, (_, design, reference, distance) in enumerate(between.terms):
            effect[..., index] = (moments(design)[0] - moments(reference)[0]) / distance
        fields = np.atleast_2d(np.cov(between.design.T, bias=True))
        total = draws.covariance + draws.effects.mT @ fields @ draws.effects
        scale = np.sqrt(total.diagonal(0, -2, -1))[..., None, :]
        correlation = (total / scale / scale.mT)[..., *np.triu_indices(n_free, 1)]
        logits = draws.effects[..., :1, :] + scale * ndtri([[0.25], [0.5], [0.75]])
        sd = np.sqrt(np.maximum(square - mean**2, 0))
        common = values_at(draws.common, slice(n_free, None)) if draws.common.size else draws.common
        return cls(mean, sd, effect, correlation, common, values_at(logits))

    @classmethod
    def joined(cls, blocks: Iterable["Quantities"]) -> "Quantities":
        return cls(*(np.concatenate(each, axis=1) for each in zip(*blocks, strict=True)))


class Convergence(NamedTuple):
    """The rank-normalised split R-hat and the bulk effective sample size of some quantities."""

    rhat: Array
    ess: Array

    @classmethod
    def of(cls, draws: Array) -> "Convergence":
        """Compute R-hat and ESS from (chains, draws, ...)."""
        from arviz_stats.base import array_stats

        if not draws.size:
            return cls(*np.empty((2, *draws.shape[2:])))
        return cls(cls.rhat_of(draws), array_stats.ess(draws, 0, 1))

    @staticmethod
    def rhat_of(draws: Array) -> Array:
        from arviz_stats.base import array_stats

        return np.asarray(array_stats.rhat(draws, 0, 1))

    @property
    def holds(self) -> Array:
        return np.asarray((self.rhat <= MAX_RHAT) & (self.ess >= LEAST_ESS))


@dataclass(frozen=True)
class Posterior:
    """The population's draws so far, under the names of its parameters and terms."""

    names: list[str]
    common_names: list[str]
    terms: list[str]
    draws: Quantities

    @cached_property
    def _convergence(self) -> dict[str, Convergence]:
        return {}

    def convergence(self, kind: str) -> Convergence:
        """The convergence of one field of `Quantities`."""
        if kind not in self._convergence:
            self._convergence[kind] = Convergence.of(getattr(self.draws, kind))
        return self._convergence[kind]

    @property
    def least_ess(self) -> float:
        """The least effective sample size of any mean or effect."""
        return float(
            min(self.convergence(kind).ess.min(initial=np.inf) for kind in ("mean", "effect"))
        )

    @property
    def is_enough(self) -> bool:
        return self.least_ess >= WANTED_ESS and not self.withheld

    @property
    def progress(self) -> str:
        if self.least_ess < WANTED_ESS:
            return f"effective sample {self.least_ess:.0f} of {WANTED_ESS}"
        return f"{len(self.withheld)} still to converge"

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(a, b) for i, a in enumerate(self.names) for b in self.names[i + 1 :]]

    @property
    def withheld(self) -> list[str]:
        """The quantities that have not converged."""
        labels = {
            "mean": [f"the mean of {name}" for name in self.names],
            "effect": [f"the effect of {t} on {name}" for name in self.names for t in self.terms],
            "sd": [f"the SD of {name}" for name in self.names],
            "correlation": [f"the correlation of {a} with {b}" for a, b in self.pairs],
            "common": [f"the common {name}" for name in self.common_names],
        }
        return [
            label
            for kind, own in labels.items()
            for label, holds in zip(own, self.convergence(kind).holds.ravel(), strict=True)
            if not holds
        ]

    def notes(self) -> list[str]:
        count, withheld = f"{np.prod(self.draws.mean.shape[:2]):,} draws", self.withheld
        if withheld:
            return [
                f"Withheld, as not converged after {count}: {first_few(withheld)}. Raise "
                "max_draws, or hold a parameter that trades off with others."
            ]
        text = (
            f"After {count} the least effective sample size of a mean or effect is "
            f"{self.least_ess:.0f}, so its last digit may change with the seed. Raise max_draws."
        )
        return [text] if self.least_ess < WANTED_ESS else []

    def columns(self, kind: str, level: float = 0.9) -> dict[str, Array]:
        """The estimate, se, low, high, rhat and ess of one of the `Quantities`, flattened."""
        draws, found = np.concatenate(getattr(self.draws, kind)), self.convergence(kind)
        low, high = np.quantile(draws, [1 - upper_share(level), upper_share(level)], axis=0)
        values = {"estimate": draws.mean(axis=0), "se": draws.std(axis=0), "low": low, "high": high}
        shown = {name: np.where(found.holds, each, np.nan) for name, each in values.items()}
        return {name: each.ravel() for name, each in (shown | found._asdict()).items()}

    def summary(self) -> dict[str, Array]:
        """The columns of `GroupFits.summary` that describe the population."""
        columns = {
            kind if name == "estimate" else f"{kind}_{name}": values
            for kind in ("mean", "sd")
            for name, values in self.columns(kind).items()
        }
        quartiles = self.draws.quartiles.mean(axis=(0, 1))
        quartiles[:, np.isnan(columns["mean"] + columns["sd"])] = np.nan
        names = ("lower_quartile", "median", "upper_quartile")
        return columns | dict(zip(names, quartiles, strict=True))

    def effects(self, level: float) -> "DataFrame":
        rows = [(name, term) for name in self.names for term in self.terms]
        return frame(rows, ["parameter", "term"]).assign(**self.columns("effect", level))

    def correlations(self, level: float) -> "DataFrame":
        table = frame(self.pairs, ["parameter", "other"])
        return table.assign(**self.columns("correlation", level))

    @property
    def has_population(self) -> bool:
        """Whether all that defines a `Population` has converged."""
        kinds = "mean", "sd", "correlation", "common"
        return all(self.convergence(kind).holds.all() for kind in kinds)

    def mean_correlations(self) -> dict[str, dict[str, float]]:
        """The posterior means, nested as `Population` takes them."""
        nested: dict[str, dict[str, float]] = {}
        means = self.draws.correlation.mean(axis=(0, 1)).tolist()
        for (first, second), value in zip(self.pairs, means, strict=True):
            nested.setdefault(first, {})[second] = value
        return nested

    def common(self, level: float) -> "DataFrame":
        return frame({"parameter": self.common_names}).assign(**self.columns("common", level))

    def to_arviz(self, subjects: list[Any], values: Array | None) -> Any:
        """The draws for ArviZ, with the subjects' (chains, draws, subjects, free) `values`."""
        try:
            from arviz_base import from_dict
        except ImportError:
            raise InputError("exporting draws needs ArviZ; install cmr-sim[arviz]") from None
        dims = {"mean": ["parameter"], "sd": ["parameter"], "effect": ["parameter", "term"]}
        dims |= {"correlation": ["pair"], "value": ["subject", "parameter"]}
        dims["common"] = ["common_parameter"]
        coords = {"parameter": self.names, "term": self.terms, "subject": subjects}
        coords["common_parameter"] = self.common_names
        coords["pair"] = [f"{a}, {b}" for a, b in self.pairs]
        found: dict[str, Any] = self.draws._asdict() | {"value": values}
        variables = {name: found[name] for name in dims if found[name].size}
        return from_dict({"posterior": variables}, coords=coords, dims=dims)
