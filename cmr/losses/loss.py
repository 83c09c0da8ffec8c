"""What every loss shares: free parameters, their bounds, and checked candidates."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cmr._threads import thread_count
from cmr.data import RecallData, arrays
from cmr.data.arrays import Array
from cmr.errors import InputError
from cmr.losses.free import Free, free_bounds, idle, not_held
from cmr.models import Model
from cmr.models.parameters import Range, split_name
from cmr.models.simulator import kernel_values


class Loss(ABC):
    """A picklable function of the free parameters. The same x always gives the same finite value.

    Attributes
    ----------
    model : Model
        Holds the values of the parameters that are not free.
    data : RecallData
    names : list of str
        The free parameters, in the order of x.
    bounds : list of (float, float)
        Their search ranges. Any valid value can be evaluated, within them or not.
    notes : list of str
        What was left out, and why.
    """

    kind: ClassVar[str]
    is_noisy: ClassVar[bool] = False
    """Whether it simulates, so that its values depend on a seed."""

    def __init__(
        self,
        model: Model,
        data: RecallData,
        free: Free,
        bounds: Mapping[str, Any] | None,
        threads: int | None,
    ) -> None:
        check_fittable(model, data)
        ranges = free_bounds(model, data.lists, free, bounds)
        self.names: list[str] = list(ranges)
        self.bounds: list[Range] = list(ranges.values())
        reasons = idle(model, data.lists, self.names)
        self.notes: list[str] = [
            f"{name} is free but has no effect, so its value means nothing: {reasons[base]}."
            for name in self.names
            if (base := split_name(name)[0]) in reasons
        ]
        self.data = data
        self.threads = None if threads is None else thread_count(threads)
        # A condition's own value starts as the shared one.
        new = [name for name in self.names if name not in model.parameters]
        self.model = model.replace(**{name: model.parameters[split_name(name)[0]] for name in new})
        self.model.check_data(data)
        if data.similarity is None and not_held(self.names, {"semantic_scale"}) != self.names:
            raise InputError("semantic_scale is free but the data have no similarities; give them")

        every_name, self._values = kernel_values(self.model)
        self._columns = np.array([every_name.index(name) for name in self.names])
        self._lowest, self._highest = np.transpose([model.declaration(n).valid for n in self.names])

    def __call__(self, x: ArrayLike) -> float:
        """The loss at x, shaped (free,)."""
        return float(self._evaluate(self._candidates(x, ndim=1))[0])

    def batch(self, xs: ArrayLike) -> Array:
        """Exactly ``[loss(x) for x in xs]``, but faster. xs is shaped (candidates, free)."""
        candidates = self._candidates(xs, ndim=2)
        return self._evaluate(candidates) if len(candidates) else np.empty(0)

    @property
    def x(self) -> Array:
        """The model's own values of the free parameters."""
        return self._values[self._columns]

    def model_at(self, x: ArrayLike) -> Model:
        """The model with its free parameters set to x."""
        return self.model.replace(
            **dict(zip(self.names, self._checked(x, 1).tolist(), strict=True))
        )

    def on(self, data: RecallData, model: Model | None = None) -> Self:
        """The same loss on other data, or for another model, less what that model newly holds."""
        model = model or self.model
        ranges = dict(zip(self.names, self.bounds, strict=True))
        free = {name: ranges[name] for name in not_held(ranges, model.held - self.model.held)}
        return type(self)(model, data, free=free, **self._settings(data))

    def with_threads(self, threads: int | None) -> Self:
        """The same loss on so many threads, or as it is for None."""
        other = copy.copy(self)
        other.threads = self.threads if threads is None else thread_count(threads)
        return other

    def resampled(self, seed: int, effort: float = 1) -> Self:
        """The same loss with fresh noise and `effort` times the repeats, if it simulates at all."""
        return self

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What defines the loss, apart from its model, data and free parameters, ready for JSON."""

    @abstractmethod
    def _settings(self, data: RecallData) -> dict[str, Any]:
        """The constructor's keywords for the same loss on `data`."""

    @abstractmethod
    def _evaluate(self, candidates: Array) -> Array: ...

    def _checked(self, xs: ArrayLike, ndim: int) -> Array:
        values = arrays.numbers("x", arrays.copied("x", xs))
        if values.ndim != ndim or values.shape[-1] != len(self.names):
            raise InputError(
                f"x has shape {values.shape}; give loss(x) one value for each of the "
                f"{len(self.names)} in loss.names, or loss.batch(xs) one such row per candidate"
            )
        return values

    def _candidates(self, xs: ArrayLike, ndim: int) -> Array:
        """Whole rows of parameters, as `Simulator` takes them."""
        values = self._checked(xs, ndim).reshape(-1, len(self.names))
        valid = (self._lowest <= values) & (values <= self._highest)
        if not valid.all():
            self.model_at(values[valid.all(axis=1).argmin()])  # raises, naming the value
        candidates = self._values[None].repeat(len(values), axis=0)
        candidates[:, self._columns] = values
        return candidates


def require_recalls(data: RecallData) -> None:
    if not (data.recalls > 0).any():
        raise InputError("these lists have no recalls to fit or score; check the data")


def check_fittable(model: Model, data: RecallData) -> None:
    if not isinstance(model, Model):
        raise InputError(f"model must be one such as cmr.CMR() or cmr.LuceCMR(), not {model!r}")
    if not isinstance(data, RecallData):
        raise InputError(f"data must be RecallData, not {type(data).__name__}; use cmr.load")
    if not len(data):
        raise InputError("the data have no lists to fit; check the selection")
