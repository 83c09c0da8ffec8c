"""Draw any measure, for data beside any number of models."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cmr import analysis
from cmr.analysis import Curve, Measure
from cmr.data import RecallData
from cmr.errors import InputError, whole_number
from cmr.plot.style import axes_or_new, is_alone, line_style, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Datasets = RecallData | Curve | Mapping[Any, RecallData | Curve]

_MOST_MARKERS = 50
_PANEL_INCHES = (3.8, 3.1)
_TITLE_WIDTH = 36


def curve(
    measure: Measure | str,
    datasets: Datasets,
    ax: "Axes | None" = None,
    *,
    level: float | None = 0.95,
    legend: bool = True,
    **options: Any,
) -> "Axes":
    """Plot a measure for one data set or several, with confidence intervals.

    Parameters
    ----------
    measure : Measure or str
        Anything that `cmr.analysis.measure` takes.
    datasets : RecallData, Curve, or a mapping from labels to either
        Put observed data first: the first is drawn solid with filled markers. The knots of
        `irt_distribution` come from the first `Curve`, or else from the first data set.
    ax : matplotlib.axes.Axes, optional
        Where to draw. Without it, pyplot makes a new figure; with it, pyplot is not used.
    level : float or None
        The confidence level of the intervals. None leaves them out.
    **options
        `pooled`, `where` and the measure's own options.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> data = RecallData([[3, 1], [3, 2]], list_length=3)
    >>> curve("spc", {"Data": data}, Figure().subplots()).get_xlabel()
    'Serial position'
    """
    curves = _curves(analysis.measure(measure, **options), datasets, bool(options))
    intervals = [_interval(each, level) for each in curves.values()]
    if ax is not None and not hasattr(ax, "fill_between"):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}")
    ax = axes_or_new(ax)
    first = next(iter(curves.values()))
    for (name, each), interval in zip(curves.items(), intervals, strict=True):
        (_draw_point if first.x is None else _draw_lines)(ax, name, each, interval)
    if first.x is None:
        _finish_points(ax, first.measure)
    else:
        _finish_lines(ax, max(curves.values(), key=lambda each: np.size(each.mean)), legend)
        name_levels(ax, curves.values())
    titles = {each.measure.title for each in curves.values()}
    title = titles.pop() if len(titles) == 1 else first.measure.heading or first.measure.name
    if len(title) > _TITLE_WIDTH:
        title = title.replace(" − ", "\n− ") if " − " in title else title.replace(" (", "\n(", 1)
    ax.set_title(literal(title))
    ax.set_ylabel(first.measure.ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def overview(
    datasets: RecallData | Mapping[Any, RecallData],
    measures: Iterable[Measure | str] | None = None,
    figure: "Figure | None" = None,
    *,
    columns: int = 3,
    level: float | None = 0.95,
) -> "Figure":
    """A figure with a panel per measure.

    Parameters
    ----------
    measures : iterable of Measure or str, optional
        By default, the five main measures, less any that the data cannot inform. If the data sets
        have the same list lengths, each length gets its own curves by serial position.
    figure : matplotlib.figure.Figure, optional
        An empty figure to fill. Without it, pyplot makes one.
    columns : int
        Panels in a row.
    level : float or None
        The confidence level of the intervals. None leaves them out.
    """
    if measures is None:
        sets = [each for each in _named(datasets).values() if isinstance(each, RecallData)]
        measures = [
            each
            for whole in analysis.DEFAULT_MEASURES
            for each in _for_each_length(whole, sets)
            if not all(each.why_not(data) for data in sets)
        ]
    chosen = [measures] if isinstance(measures, str | Measure) else list(measures)
    if not chosen:
        raise InputError("there is nothing to plot; give RecallData with lists, and a measure")
    columns = min(whole_number("columns", columns, 1), len(chosen))
    rows = math.ceil(len(chosen) / columns)
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set_size_inches(columns * _PANEL_INCHES[0], rows * _PANEL_INCHES[1])
    figure.set_layout_engine("constrained")
    for index, each in enumerate(chosen):
        curve(each, datasets, figure.add_subplot(rows, columns, index + 1), level=level)
    return figure


def _for_each_length(whole: Measure, sets: list[RecallData]) -> list[Measure]:
    """Split a curve by serial position, which would show a false peak at the end of short lists."""
    lengths = {tuple(np.unique(data.list_length).tolist()) for data in sets}
    if len(lengths) != 1 or len(shared := lengths.pop()) < 2 or whole.name not in ("spc", "pfr"):
        return [whole]
    return [analysis.measure(whole, where={"list_length": length}) for length in shared]


def plotter(name: str) -> Callable[..., "Axes"]:
    """Make a function that plots one measure, and is named after it."""

    def plot(datasets: Datasets, ax: "Axes | None" = None, **options: Any) -> "Axes":
        return curve(name, datasets, ax, **options)

    plot.__name__ = plot.__qualname__ = name
    plot.__module__ = "cmr.plot"
    plot.__doc__ = f"""Plot `cmr.analysis.{name}` for one data set or several.

    Parameters
    ----------
    datasets, ax, **options
        As in `curve`.
    """
    return plot


def _named(datasets: Any) -> dict[Any, RecallData | Curve]:
    named = dict(datasets) if isinstance(datasets, Mapping) else {"": datasets}
    if not named or not all(isinstance(each, RecallData | Curve) for each in named.values()):
        raise InputError(
            "give RecallData or a Curve to plot, or several with labels, as in "
            "{'Data': data, 'Model': simulated}"
        )
    return named


def _curves(measure: Measure, datasets: Datasets, has_options: bool) -> dict[Any, Curve]:
    named = _named(datasets)
    if has_options and all(isinstance(each, Curve) for each in named.values()):
        raise InputError("options cannot change a ready Curve; give them when you measure the data")
    ready = [each for each in named.values() if isinstance(each, Curve)]
    for each in ready:
        if each.measure.name != measure.name:
            raise InputError(
                f"cannot plot a {each.measure.name} curve as {measure.name}; "
                "use cmr.plot.curve(curve.measure, curve)"
            )
    measure = measure.settled(ready[0] if ready else next(iter(named.values())))
    return {
        name: each if isinstance(each, Curve) else measure(each) for name, each in named.items()
    }


def _interval(curve: Curve, level: float | None) -> tuple[Any, Any] | None:
    """The confidence interval, cut to the values that the measure can take."""
    if level is None:
        return None
    low, high = curve.ci(level)
    if curve.measure.signed:
        return low, high
    return np.maximum(low, 0), np.minimum(high, np.inf if curve.measure.unit else 1)


def _draw_lines(ax: "Axes", name: Any, curve: Curve, interval: tuple[Any, Any] | None) -> None:
    x = np.asarray(curve.x)
    means = curve.mean.reshape(-1, len(x))
    # No line joins a point that stands apart, or backward lags to forward ones.
    crosses_zero = (x[:-1] < 0) & (x[1:] > 0) & (curve.measure.xlabel == "Lag")
    gaps = np.array([1]) if curve.measure.apart else np.flatnonzero(crosses_zero) + 1
    # Counting the lines already there lets a second call on the same axes take the next style.
    dataset = len(ax.lines) // len(means)
    for row, mean in enumerate(means):
        style = line_style(dataset, None if curve.series is None else row)
        label = str(name)
        if curve.series is not None:
            label = f"{label}, {_series_name(curve, row)}" if label else _series_name(curve, row)
        points = np.insert(np.array([x, mean]), gaps, np.nan, axis=1)
        ax.plot(*points, label=literal(label), markevery=-(-len(x) // _MOST_MARKERS), **style)
        if interval is not None:
            low, high = (end.reshape(means.shape)[row] for end in interval)
            band = np.insert(np.array([x, low, high]), gaps, np.nan, axis=1)
            ax.fill_between(*band, color=style["color"], alpha=0.15, linewidth=0)
            if (alone := is_alone(points[1])).any():
                ax.vlines(*band[:, alone], color=style["color"], alpha=0.3, linewidth=4)


def _finish_lines(ax: "Axes", longest: Curve, legend: bool) -> None:
    from matplotlib.ticker import LogLocator

    x, measure = np.asarray(longest.x), longest.measure
    ax.set_xlabel(measure.xlabel or "")
    if measure.x_unit:
        ax.set_xlabel(f"{measure.xlabel} ({measure.x_unit})")
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.minorticks_off()
    elif x.dtype.kind == "i":
        ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    if apart := measure.apart:
        ticks = [tick for tick in ax.get_xticks() if x[0] + len(x) / 12 < tick <= x[-1]]
        ax.set_xticks([x[0], *ticks], [apart, *(f"{tick:g}" for tick in ticks)])
    if measure.function is None:
        if measure.signed:
            ax.hlines(0, x[0], x[-1], color="0.45", linestyle=":", linewidth=1)
        if measure.chance is None:
            ax.update_datalim([(x[0], 0)])
        else:
            ax.hlines(measure.chance, x[0], x[-1], color="0.45", linestyle=":", linewidth=1)
        ax.autoscale_view()
    if measure.unit is not None and not measure.signed:
        # Few subjects reach a late output position, so its interval would dwarf the curve.
        highest = np.nanmax([0, *(y for line in ax.lines for y in np.ravel(line.get_ydata()))])
        if 0 < 1.3 * highest < ax.get_ylim()[1]:
            ax.set_ylim(-0.05 * highest, 1.3 * highest, auto=None)
    handles = _legend_entries(ax, longest) if legend else []
    if handles:
        columns = 1
        if measure.x_unit:
            # Distributions cross the whole panel, so the legend gets room above them.
            columns = 2
            ax.set_ylim(top=1.3 * ax.get_ylim()[1], auto=None)
        ax.legend(handles=handles, frameon=False, fontsize="small", handlelength=2.6, ncols=columns)


def name_levels(ax: "Axes", curves: Iterable[Curve]) -> None:
    """Mark the x axis with the curves' levels, if they have any. Levels that differ are stacked."""
    curves = [each for each in curves if each.levels]
    names: dict[int, dict[str, None]] = {}
    for each in curves:
        for x, level in zip(np.asarray(each.x), each.levels or (), strict=True):
            if level is not None:
                names.setdefault(x, {})[literal(level)] = None
    if names:
        crowded = len(names) * max(len(name) for each in names.values() for name in each) > 36
        texts = ["\n".join(each) for each in names.values()]
        texts = [text.replace(" to ", " to\n") for text in texts] if crowded else texts
        ax.set_xticks([*names], texts, fontsize="x-small" if crowded else None)
        ax.set_xlim(min(names) - 0.4, max(names) + 0.4)
        ax.set_xlabel(literal(curves[0].xlabel))


def _series_name(curve: Curve, row: int) -> str:
    return f"{curve.measure.series_label or 'Row'} {(curve.series or ())[row]}"


def _legend_entries(ax: "Axes", first: Curve) -> list[Any]:
    """The legend's entries: one per line, or one per series and per data set if that is fewer."""
    from matplotlib.lines import Line2D

    n_series = len(first.series or ())
    if not 1 < n_series < len(ax.lines):
        return ax.get_legend_handles_labels()[0]
    names = [literal(_series_name(first, row)) for row in range(n_series)]
    entries = [
        Line2D([], [], label=name, **line_style(0, row, linestyle="none"))
        for row, name in enumerate(names)
    ]
    for dataset, line in enumerate(ax.lines[::n_series]):
        name = str(line.get_label()).removesuffix(f", {names[0]}")
        entries.append(Line2D([], [], label=name, **line_style(dataset, 0, marker="")))
    return entries


def _draw_point(ax: "Axes", name: Any, curve: Curve, interval: tuple[Any, Any] | None) -> None:
    place = len(ax.lines)
    style = line_style(place, linestyle="none", markersize=7)
    ax.plot([place], [curve.mean], label=literal(name), zorder=3, **style)
    if interval is not None and not np.isnan(interval[0]):
        ax.vlines(place, *interval, color=style["color"])
    if np.isnan(curve.mean):
        ax.text(place, 0.5, "undefined", ha="center", transform=ax.get_xaxis_transform())


def _finish_points(ax: "Axes", measure: Measure) -> None:
    # Matplotlib names an unlabelled line with a leading underscore.
    names = [str(line.get_label()) for line in ax.lines]
    names = ["" if name.startswith("_") else name for name in names]
    crowded = len(names) > 1 and len(names) * max(map(len, names)) > 36
    slant: dict[str, Any] = {"rotation": 25, "ha": "right"} if crowded else {}
    ax.set_xticks(range(len(names)), names, **slant)
    ax.set_xlim(-0.6, len(names) - 0.4)
    ax.margins(y=0.15)
    if measure.terms:
        ax.hlines(0, -0.6, len(names) - 0.4, color="0.45", linestyle=":", linewidth=1)
    chance = measure.chance
    if chance is not None:
        ax.hlines(chance, -0.6, len(names) - 0.4, color="0.45", linestyle=":", linewidth=1)
        ax.text(-0.55, chance, "chance", color="0.35", fontsize="small", va="bottom")
