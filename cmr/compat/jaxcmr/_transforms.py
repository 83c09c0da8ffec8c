"""The coordinates that jaxcmr's `transforms` give a search."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmr.data.arrays import Array
from cmr.errors import InputError, unknown
from cmr.fitting import ParameterSpace

_Function = Callable[[Any], Any]
_TRANSFORMS: dict[str, tuple[_Function, _Function]] = {
    "linear": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "exp_neg": (lambda x: np.exp(-x), lambda y: -np.log(y)),
}
"""Each function, and its inverse."""


class TransformedSpace(ParameterSpace):
    """A space that searches each parameter on a transformed scale, by default "linear"."""

    def __init__(self, space: ParameterSpace, transforms: Mapping[str, str]) -> None:
        vars(self).update(vars(space))
        for name in transforms.keys() - self.names:
            raise unknown("free parameter in transforms", name, self.names)
        kinds = [transforms.get(name, "linear") for name in self.names]
        for kind in kinds:
            if not isinstance(kind, str) or kind not in _TRANSFORMS:
                raise unknown("transform", kind, _TRANSFORMS)
        self._forward, self._inverse = zip(*(_TRANSFORMS[kind] for kind in kinds), strict=True)
        with np.errstate(all="ignore"):
            ends = np.sort(_applied(self._forward, np.transpose(self.bounds)), axis=0)
            is_usable = np.isfinite(_applied(self._inverse, ends) + ends).all(axis=0)
        self._low, self._span = ends[0], ends[1] - ends[0]
        for k in np.flatnonzero(~(is_usable & (self._span > 0))):
            raise InputError(
                f"the {kinds[k]} transform cannot cover the bounds {self.bounds[k]} of "
                f"{self.names[k]}; narrow the bounds, or choose another transform"
            )

    def from_unit(self, points: ArrayLike) -> Array:
        values = _applied(self._inverse, self._low + np.clip(points, 0, 1) * self._span)
        return np.clip(values, *np.transpose(self.bounds))

    def to_unit(self, xs: ArrayLike) -> Array:
        return np.clip((_applied(self._forward, np.asarray(xs)) - self._low) / self._span, 0, 1)


def _applied(functions: tuple[_Function, ...], values: Array) -> Array:
    return np.stack([each(values[..., k]) for k, each in enumerate(functions)], axis=-1)
