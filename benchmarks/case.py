"""What a row of the table is, and how it is measured and judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from benchmarks import timing

REFERENCE_DRAW_NS = 9.7
"""Targets in seconds or lists/s are stated for a machine on which NumPy's draw takes this long."""

Figures = dict[str, Any]


@dataclass
class Settings:
    """The command line's choices."""

    min_time: float = 0.5
    generated: bool = False
    peer_python: str | None = None


settings = Settings()


class Unavailable(Exception):
    """A row cannot be measured here. The message says what it lacks."""


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is not installed; see benchmarks/README.md") from None


@dataclass(frozen=True)
class Work:
    """A call to time, and how much one call does."""

    call: Callable[[], object]
    lists: int | None = None
    unit_steps: int | None = None
    note: str | None = None

    def figures(self, seconds: float) -> Figures:
        sizes = {"lists": self.lists, "unit_steps": self.unit_steps, "note": self.note}
        return {"seconds": seconds} | {key: value for key, value in sizes.items() if value}


@dataclass(frozen=True)
class Target:
    """A bound on one figure: a single number, or one for each instruction set that has one."""

    figure: str
    bound: float | Mapping[str, float]
    at_least: bool

    def judge(self, figures: Figures) -> Figures | None:
        bound = self.bound
        stated = bound.get(figures["instruction_set"]) if isinstance(bound, Mapping) else bound
        if stated is None or self.figure not in figures:
            return None
        slowness = figures["draw_ns"] / REFERENCE_DRAW_NS
        scaled = stated * {"seconds": slowness, "lists_per_second": 1 / slowness}.get(
            self.figure, 1
        )
        value = figures[self.figure]
        return {
            "figure": self.figure,
            "at_least": self.at_least,
            "stated": stated,
            "scaled": scaled,
            "met": bool(value >= scaled if self.at_least else value <= scaled),
        }


def at_least(**bounds: float | Mapping[str, float]) -> tuple[Target, ...]:
    return tuple(Target(figure, bound, True) for figure, bound in bounds.items())


def at_most(**bounds: float) -> tuple[Target, ...]:
    return tuple(Target(figure, bound, False) for figure, bound in bounds.items())


@dataclass(frozen=True)
class Case:
    """One row. It has `prepare`, whose work is timed here, or `measure`, which times itself."""

    name: str
    prepare: Callable[[], Work] | None = None
    targets: tuple[Target, ...] = ()
    against: str | None = None
    """The row that this one is compared with."""
    measure: Callable[[], Figures] | None = None
    long: bool = False

    def run(self) -> Figures:
        if self.measure:
            return beside_draws(self.measure)
        assert self.prepare
        work = self.prepare()
        return beside_draws(lambda: work.figures(timing.best_seconds(work.call, settings.min_time)))


def beside_draws(measure: Callable[[], Figures]) -> Figures:
    """The figures of `measure`, with NumPy's draw timed just before and after, and their rates."""
    before = timing.draw_ns()
    figures = measure()
    # A child process that timed its own draws was nearer to the measurement.
    figures.setdefault("draw_ns", min(before, timing.draw_ns()))
    if "lists" in figures:
        figures["lists_per_second"] = figures["lists"] / figures["seconds"]
    if "unit_steps" in figures:
        figures["unit_step_ns"] = figures["seconds"] / figures["unit_steps"] * 1e9
        figures["draw_ratio"] = figures["draw_ns"] / figures["unit_step_ns"]
    return figures


def compare(ours: Figures, theirs: Figures) -> Figures:
    """Growth in memory if both have a peak, or else speed for the finest unit that both count."""
    if "megabytes" in ours and "megabytes" in theirs:
        return {"growth_megabytes": ours["megabytes"] - theirs["megabytes"]}
    if "seconds" not in theirs:
        return {}
    shared = [unit for unit in ("unit_steps", "lists") if unit in ours and unit in theirs]
    more_work = ours[shared[0]] / theirs[shared[0]] if shared else 1
    return {"speedup": more_work * theirs["seconds"] / ours["seconds"]}
