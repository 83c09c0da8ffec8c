"""Parameters in, summary vectors out, as simulation-based inference packages take them."""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmr import _threads
from cmr.data import RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError, whole_number
from cmr.fitting import prepare_loss
from cmr.losses import CurveLoss
from cmr.losses.free import Free
from cmr.losses.loss import check_fittable
from cmr.models import Model
from cmr.studies.plan import design_model, loss_settings, reusable
from cmr.studies.runner import Runner, Study, derived_seed

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLED_VALUES = 20_000_000
_MOST_TASKS = 32


class BatchSimulator:
    """Simulates one experiment for each row of parameters, and summarises it.

    Unlike a loss, it gives every row of every call noise of its own, and so does each copy that
    is pickled for a worker. The same seed and the same calls give the same results.

    Parameters
    ----------
    model : CMR or LuceCMR
    data : RecallData
        The design, and the observed recalls if there are any.
    repeats : int
        Simulations of each list. With 1, a summary is as noisy as the real experiment's.
    seed : int
    threads : int, optional
    free, bounds, measures
        As in `CurveLoss`.

    Attributes
    ----------
    names, bounds : list
        The free parameters, and their search ranges as a uniform prior.
    cells : list of str
        A name for each column of a summary. A cell that a simulation leaves undefined is 0.
    observed : (cells,) or None
        The data's own summary, if they have recalls.

    Examples
    --------
    >>> import cmr
    >>> lists = RecallData([[]] * 50, list_length=8)
    >>> simulator = BatchSimulator(cmr.LuceCMR(), lists, free=["learning_rate"], measures="spc")
    >>> summaries = simulator([[0.4], [0.4], [0.9]])
    >>> summaries.shape, bool((summaries[0] == summaries[1]).all())
    ((3, 8), False)
    """

    def __init__(
        self,
        model: Model,
        data: RecallData,
        repeats: int = 1,
        seed: int = 0,
        threads: int | None = None,
        *,
        free: Free = None,
        bounds: Mapping[str, Any] | None = None,
        measures: Any = None,
    ) -> None:
        check_fittable(model, data)
        options = reusable({"free": free, "bounds": bounds, "measures": measures})
        has_recalls = data.recalls.any()
        if not has_recalls:
            # Only recalls can show which cells these lists define.
            data = design_model(model, data, options).simulate(data, threads=threads)
        loss = prepare_loss(model, data, "curves", repeats=repeats, threads=threads, **options)
        assert isinstance(loss, CurveLoss)
        self.loss = loss
        self.names, self.bounds, self.cells = loss.names, loss.bounds, loss.cells
        self.observed: Array | None = loss.target if has_recalls else None
        self.seed = whole_number("seed", seed, 0)
        self._stream = derived_seed(seed, "calls")
        self._calls, self._copies = itertools.count(), itertools.count()

    def __call__(self, xs: ArrayLike, seed: int | None = None) -> Array:
        """Summaries (candidates, cells) of xs (candidates, free); or (cells,) of one (free,).

        With `seed`, the result depends only on it and xs, and not on earlier calls.
        """
        values = arrays.numbers("xs", arrays.copied("xs", xs)).astype(np.float64)
        if values.ndim not in (1, 2) or values.shape[-1] != len(self.names):
            raise InputError(
                f"xs has shape {values.shape}; give rows of one value for each of {self.names}"
            )
        if seed is None:
            seed = derived_seed(self._stream, next(self._calls))
        summaries = _summarise(self.loss, np.atleast_2d(values), seed, self.loss.threads)
        return summaries if values.ndim == 2 else summaries[0]

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in vars(self).items() if k not in ("_calls", "_copies")}
        return state | {"_stream": derived_seed(self._stream, "copy", next(self._copies))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _calls=itertools.count(), _copies=itertools.count())

    def sample(self, samples: int, **running: Any) -> "Simulations":
        """Draw parameters uniformly within `bounds`, and simulate each.

        The result depends only on the simulator's seed. It takes the keywords of `Runner`.
        """
        most = MAX_SAMPLED_VALUES // (len(self.cells) + len(self.names))
        samples = whole_number("samples", samples, 1, most)
        sizes = [part.stop - part.start for part in _threads.split(samples, _MOST_TASKS)]
        settings = {"study": "simulations", "samples": samples, "seed": self.seed}
        outcome = Runner(**{"threads": self.loss.threads, **running}).run(
            partial(_sample, self.loss, sizes, self.seed),
            [f"part {number + 1}" for number in range(len(sizes))],
            loss_settings(self.loss) | settings,
        )
        for why in outcome.errors.values():
            raise InputError(f"a simulation failed: {why}")
        return Simulations(outcome, self)


@dataclass(frozen=True, repr=False)
class Simulations(Study):
    """What `BatchSimulator.sample` drew: `parameters` (samples, free) and `summaries`."""

    simulator: BatchSimulator

    @cached_property
    def parameters(self) -> Array:
        return np.vstack([each["parameters"] for each in self.outcome.results.values()])

    @cached_property
    def summaries(self) -> Array:
        """(samples, cells)."""
        return np.vstack([each["summaries"] for each in self.outcome.results.values()])

    def to_frame(self) -> "pd.DataFrame":
        """A row per simulation: its parameters, then its summary."""
        import pandas as pd

        columns = [*self.simulator.names, *self.simulator.cells]
        return pd.DataFrame(np.hstack([self.parameters, self.summaries]), columns=columns)

    def cells(self) -> "pd.DataFrame":
        """A row per cell: its observed value, and the median and middle 95% of the simulated."""
        import pandas as pd

        low, median, high = np.quantile(self.summaries, [0.025, 0.5, 0.975], axis=0)
        observed = np.nan if self.simulator.observed is None else self.simulator.observed
        spread = {"low": low, "median": median, "high": high}
        return pd.DataFrame({"cell": self.simulator.cells, "observed": observed, **spread})

    def tables(self) -> dict[str, "pd.DataFrame"]:
        return {"simulations": self.to_frame(), "cells": self.cells()}

    def _remarks(self) -> list[str]:
        return self.simulator.loss.notes


def _summarise(loss: CurveLoss, xs: Array, seed: int, threads: int | None) -> Array:
    threads = _threads.thread_count(threads)
    outer = max(1, min(threads, len(xs)))
    loss = loss.with_threads(threads // outer)
    summaries = np.empty((len(xs), len(loss.target)))
    # Forked workers share a stream, so their candidates must tell their noise apart.
    seed = derived_seed(seed, hashlib.sha256(xs.tobytes()).hexdigest())

    def simulate(row: int, _: _threads.Checkpoint) -> None:
        summaries[row] = loss.resampled(seed << 32 | row).summaries(xs[row : row + 1])[0]

    _threads.run([partial(simulate, row) for row in range(len(xs))], outer)
    return summaries


def _sample(
    loss: CurveLoss, sizes: list[int], seed: int, task: int, threads: int
) -> dict[str, Any]:
    rng = np.random.default_rng(derived_seed(seed, "prior", task))
    low, high = np.transpose(loss.bounds)
    xs = rng.uniform(low, high, (sizes[task], len(low)))
    return {"parameters": xs, "summaries": _summarise(loss, xs, seed, threads)}
