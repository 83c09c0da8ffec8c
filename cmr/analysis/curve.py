"""The value of a measure, with its uncertainty."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.data.arrays import Array, frozen
from cmr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from cmr.analysis.description import Measure


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A measure's values. Call a measure to get one, or use `from_summary`.

    Attributes
    ----------
    measure : Measure
    mean : float, (points,) or (series, points)
        NaN where undefined.
    sem : like `mean`
        The standard error between subjects; between lists if pooled or for one subject.
    n : like `mean`
        The subjects or lists behind each standard error.
    x : (points,) or None
        Serial positions, lags and so on. None for a measure that is one number.
    series : tuple or None
        What each row of a 2-D `mean` stands for, such as a category or an output position.
    by_subject : (subjects, ...) or None
        Each subject's own values. None for published figures.
    subjects : (subjects,) or None
    """

    measure: "Measure"
    mean: Any
    sem: Any
    n: Any
    x: Array | None = None
    series: tuple[Any, ...] | None = None
    by_subject: Array | None = None
    subjects: Array | None = None

    def __post_init__(self) -> None:
        for name, dtype in (("mean", np.float64), ("sem", np.float64), ("n", np.int64)):
            object.__setattr__(self, name, frozen(np.array(getattr(self, name), dtype=dtype))[()])
        if self.x is None and self.mean.ndim:
            object.__setattr__(self, "x", np.arange(self.mean.shape[-1]))
        if self.series is None and self.mean.ndim > 1:
            object.__setattr__(self, "series", tuple(range(self.mean[..., 0].size)))

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self.mean), precision=4, threshold=50)
        return f"<Curve {self.measure.label}: {values}>"

    def ci(self, level: float = 0.95) -> tuple[Any, Any]:
        """The low and high ends of Student's t confidence interval, each shaped like `mean`."""
        from scipy.special import stdtrit

        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        half = self.sem * stdtrit(np.where(self.n > 1, self.n - 1, np.nan), (1 + level) / 2)
        return self.mean - half, self.mean + half

    def to_frame(self, by_subject: bool = False, level: float = 0.95) -> "pd.DataFrame":
        """A tidy table with a row per cell, or per subject and cell.

        Its columns are `measure`, then `series` and `x` where the measure has them, then
        `mean`, `sem`, `n`, `ci_low` and `ci_high`, or else `subject` and `value`.
        """
        import pandas as pd

        size = self.mean.size
        cells: dict[str, Any] = {"measure": [self.measure.label] * size}
        if self.series is not None:
            cells["series"] = [name for name in self.series for _ in range(self.mean.shape[-1])]
        if self.x is not None:
            cells["x"] = np.resize(self.x, size)
        table = pd.DataFrame(cells)
        if not by_subject:
            low, high = self.ci(level)
            values = {
                "mean": self.mean,
                "sem": self.sem,
                "n": self.n,
                "ci_low": low,
                "ci_high": high,
            }
            return table.assign(**{name: np.ravel(column) for name, column in values.items()})
        if self.by_subject is None or self.subjects is None:
            raise InputError(f"this {self.measure.label} curve has no values by subject")
        table = table.take(np.tile(np.arange(size), len(self.subjects))).reset_index(drop=True)
        return table.assign(subject=self.subjects.repeat(size), value=self.by_subject.ravel())

    @classmethod
    def from_summary(
        cls,
        measure: "Measure | str",
        mean: ArrayLike,
        sem: ArrayLike | None = None,
        n: ArrayLike | None = None,
        x: ArrayLike | None = None,
    ) -> "Curve":
        """A curve from published figures, to plot or to fit without the raw data.

        Parameters
        ----------
        measure : Measure or str
        mean : array_like
            Shaped as the measure itself would give it, with NaN or None where undefined.
            A lag-CRP may leave out lag 0.
        sem, n : array_like, optional
            Standard errors and the number of subjects, for all cells or for each.
        x : array_like, optional
            Needed only for a semantic CRP without `edges`.

        Examples
        --------
        >>> Curve.from_summary("spc", [0.6, 0.4, 0.9], sem=0.02, n=30).x.tolist()
        [1, 2, 3]
        """
        from cmr.analysis.published import published_curve

        return published_curve(measure, mean, sem, n, x)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values for JSON, with None for NaN. It leaves out `by_subject`."""
        return {
            "measure": self.measure.to_dict(),
            "x": None if self.x is None else self.x.tolist(),
            "mean": _plain(self.mean),
            "sem": _plain(self.sem),
            "n": self.n.tolist(),
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Curve":
        """The curve that `to_dict` described. Its measure may also be given as a label."""
        from cmr.analysis.description import Measure

        if not (isinstance(record, Mapping) and {"measure", "mean"} <= record.keys()):
            raise InputError("a curve's record needs 'measure' and 'mean'; see Curve.to_dict")
        measure = record["measure"]
        measure = measure if isinstance(measure, str) else Measure.from_dict(measure)
        return cls.from_summary(measure, record["mean"], *map(record.get, ("sem", "n", "x")))


def _plain(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
