"""Declare a built-in measure: one decorated function gives everything else."""

import inspect
from collections.abc import Callable, Mapping
from functools import update_wrapper
from typing import Any, Concatenate, ParamSpec, Protocol, get_args

from cmr.analysis.core import DECLARED, Curve, Declaration, Measure, measure
from cmr.analysis.tally import CountTally
from cmr.data import RecallData

Options = ParamSpec("Options")
Where = Mapping[str, Any] | None

_SHARED_PARAMETERS = """data : RecallData
    Observed or simulated lists.
pooled : bool
    Pool all lists, instead of averaging each subject's own value.
where : mapping, optional
    Count only the lists that meet these conditions, as in `RecallData.select`."""


class MeasureFunction(Protocol[Options]):
    def __call__(
        self,
        data: RecallData,
        pooled: bool = False,
        where: Where = None,
        *args: Options.args,
        **options: Options.kwargs,
    ) -> Curve: ...


def declare(
    heading: str,
    ylabel: str,
    xlabel: str | None = None,
    from_data: Mapping[str, Callable[[RecallData], Any]] | None = None,
    **display: Any,
) -> Callable[[Callable[Concatenate[CountTally, Options], Any]], MeasureFunction[Options]]:
    """Turn ``name(tally, *, options)`` into the measure ``name(data, pooled, where, *, options)``.

    The decorated function calls `tally.count`, or returns a tally made of others. Each option has
    a default, and a type annotated with a check from `cmr.analysis.options`. The line "data,
    pooled, where" of its docstring is replaced by their description. Labels, losses, reports and
    `cmr.plot` then know the measure by name.

    Parameters
    ----------
    heading, ylabel, xlabel, **display
        Attributes of `Measure`. `display` may hold any of those after `xlabel`.
    from_data : mapping, optional
        For each option whose default, None, depends on the responses, the function that gives it.
    """

    def decorate(set_up: Callable[..., Any]) -> Any:
        name = set_up.__name__
        _, *options = inspect.signature(set_up).parameters.values()

        def function(
            data: RecallData, pooled: bool = False, where: Where = None, **options: Any
        ) -> Curve:
            return measure(name, pooled=pooled, where=where, **options)(data)

        # Help shows each option by name, without its check.
        signature = inspect.signature(function)
        *shared, _ = signature.parameters.values()
        shown = [each.replace(annotation=get_args(each.annotation)[0]) for each in options]
        public: Any = update_wrapper(function, set_up)
        public.__signature__ = signature.replace(parameters=[*shared, *shown])
        public.__doc__ = inspect.cleandoc(public.__doc__ or "").replace(
            "data, pooled, where", _SHARED_PARAMETERS
        )

        defaults = tuple((each.name, each.default) for each in options)
        plain = Measure(name, defaults, heading=heading, ylabel=ylabel, xlabel=xlabel, **display)
        checks = {each.name: get_args(each.annotation)[1] for each in options}
        DECLARED[name] = Declaration(plain, public, set_up, checks, from_data or {})
        return public

    return decorate
