"""Declare a built-in measure: one decorated function gives everything else."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, get_args

from cmr.analysis.core import DECLARED, Curve, Measure, measure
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
    heading: str, ylabel: str, xlabel: str | None = None, **display: Any
) -> Callable[[Callable[Concatenate[CountTally, Options], Any]], MeasureFunction[Options]]:
    """Turn ``name(tally, *, options)`` into the measure ``name(data, pooled, where, *, options)``.

    The decorated function calls `tally.count`, or returns a tally made of others.
    Each option has a default, and a type annotated
    with a check from `cmr.analysis.options`. The line "data, pooled, where" of its docstring is
    replaced by their description. Labels, losses and `cmr.plot` then know the measure by name.

    Parameters
    ----------
    heading, ylabel, xlabel, **display
        Attributes of `Measure`. `display` may hold any of those after `xlabel`.
    """

    def decorate(complete: Callable[..., Any]) -> Any:
        name = complete.__name__
        options = list(inspect.signature(complete).parameters.values())[1:]

        def function(
            data: RecallData, pooled: bool = False, where: Where = None, **options: Any
        ) -> Curve:
            return measure(name, pooled=pooled, where=where, **options)(data)

        signature = inspect.signature(function)
        shown = [each.replace(annotation=get_args(each.annotation)[0]) for each in options]
        defaults = tuple((each.name, each.default) for each in options)
        DECLARED[name] = wraps(complete)(function)
        function.__doc__ = (inspect.getdoc(complete) or "").replace(
            "data, pooled, where", _SHARED_PARAMETERS
        )
        vars(function).update(
            __signature__=signature.replace(
                parameters=[*list(signature.parameters.values())[:-1], *shown]
            ),
            complete=complete,
            checks={each.name: get_args(each.annotation)[1] for each in options},
            measure=Measure(
                name, defaults, heading=heading, ylabel=ylabel, xlabel=xlabel, **display
            ),
        )
        return function

    return decorate
