"""The options that say what to fit, and how."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any

import cmr
from cmr.cli.command import assignments, literal, names, option, values
from cmr.errors import InputError

if TYPE_CHECKING:
    from cmr.data import RecallData
    from cmr.models import Model

MODEL_HELP = "cmr (the default), luce, pure_association or pure_disruption."

Threads = Annotated[int | None, option("Threads to use. By default, every core.", "N")]
Transfer = Annotated[
    bool,
    option(
        "Use a fit under another recall period or presence of similarities.", None, "--transfer"
    ),
]


@dataclass(frozen=True)
class SearchOptions:
    """How the search runs."""

    optimizer: Annotated[str | None, option("cma (the default), gp or de.", "NAME")] = None
    seed: Annotated[int | None, option("Seeds everything random. By default 0.", "N")] = None
    budget: Annotated[int | None, option("The most evaluations in one search.", "N")] = None
    best_of: Annotated[int | None, option("Searches to run, keeping the best.", "N")] = None
    # Left out of the repr, which names a job: results do not depend on it.
    threads: Threads = field(default=None, repr=False)

    def search(self) -> dict[str, Any]:
        """Those that were given, as keywords of `cmr.fit`."""
        given = {name: getattr(self, name) for name in SearchOptions.__dataclass_fields__}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class FitOptions(SearchOptions):
    """The model, its free parameters and the loss, from flags and from a TOML file."""

    model: Annotated[str | None, option(MODEL_HELP, "NAME")] = None
    loss: Annotated[
        str | None,
        option(
            "curves (cmr's default), likelihood (luce's), chi_square, spc or category_spc.", "NAME"
        ),
    ] = None
    measure: Annotated[
        list[str] | None,
        option("Fit these measures, as spc,irt or 'spc[list_type=2]'. Repeatable.", "NAMES"),
    ] = None
    weight: Annotated[
        list[str] | None, option("Weight a measure's errors. Repeatable.", "MEASURE=FACTOR")
    ] = None
    fix: Annotated[
        list[str] | None, option("Hold a parameter at a value. Repeatable.", "NAME=VALUE")
    ] = None
    free: Annotated[
        list[str] | None,
        option("Fit only these parameters; 'default' stands for the usual ones.", "NAMES"),
    ] = None
    bounds: Annotated[
        list[str] | None, option("A parameter's search range. Repeatable.", "NAME=LOW:HIGH")
    ] = None
    vary: Annotated[
        list[str] | None,
        option("Fit a parameter once per level of a field. Repeatable.", "NAME=FIELD"),
    ] = None
    repeats: Annotated[
        int | None, option("Simulations of each list in one evaluation of the loss.", "N")
    ] = None
    config: Annotated[
        str | None, option("A TOML file of these settings. Flags override it.", "FILE")
    ] = None

    def arguments(self, data: "RecallData") -> dict[str, Any]:
        """The keywords of `cmr.fit` but `data`. They always hold `model`, `seed` and `threads`."""
        from cmr.fitting.config import fit_arguments, read_settings

        settings = {} if self.config is None else read_settings(self.config)
        for name, value in self._flags().items():
            if isinstance(value, dict):
                settings[name] = settings.get(name, {}) | value
            elif value is not None:
                settings[name] = value
        return {"seed": 0, "threads": None} | fit_arguments(settings, data) | self.search()

    def _flags(self) -> dict[str, Any]:
        bounds = assignments("--bounds", self.bounds, "noise=0.1:0.5")
        return {
            "model": self.model,
            "loss": self.loss,
            "repeats": self.repeats,
            "measures": names(self.measure) if self.measure else None,
            "free": names(self.free) if self.free else None,
            "weights": values("--weight", names(self.weight), "spc=2"),
            "fixed": values("--fix", names(self.fix), "noise=0.3"),
            "bounds": {name: _range(name, text) for name, text in bounds.items()},
            "vary": assignments("--vary", names(self.vary), "noise=list_type"),
        }


def saved_fit(parameters: str, model: str | None, transfer: bool) -> "cmr.FitResult":
    """The fit that --parameters names."""
    if model is not None:
        raise InputError("a fit names its own model; give --parameters or --model, not both")
    fitted = cmr.FitResult.load(parameters)
    return replace(fitted, model=fitted.model.transfer()) if transfer else fitted


def with_fixed(model: "Model", fixed: dict[str, Any], data: "RecallData") -> "Model":
    """The model with these values held, each of which must reach some list."""
    from cmr.fitting.config import hold
    from cmr.studies.plan import refuse_unused

    for name in fixed:
        refuse_unused(model, data, name)
    return hold(model, fixed, data)


def model_to_simulate(
    parameters: str | None,
    model: str | None,
    transfer: bool,
    fix: list[str] | None,
    data: "RecallData",
) -> "Model":
    """The model that --parameters or --model names, changed by --fix."""
    from cmr.fitting.config import named_model

    if parameters is None:
        base = named_model(model or "cmr")
    else:
        base = saved_fit(parameters, model, transfer).model
    return with_fixed(base, values("--fix", names(fix), "noise=0.3"), data)


def _range(name: str, text: str) -> tuple[Any, ...]:
    ends = text.replace(",", ":").split(":")
    if len(ends) != 2:
        raise InputError(f"cannot read --bounds {name}={text}; write it like {name}=0.1:0.5")
    return tuple(map(literal, ends))
