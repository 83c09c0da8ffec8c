"""A self-contained HTML page: independent sections, each a run of blocks of plain text."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from cmr._version import __version__
from cmr.io.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_INCHES = (3.7, 3.0)
_MARGIN_INCHES = {"left": 0.78, "right": 0.1, "bottom": 0.5, "top": 0.48}
# Text stays text, which is smaller and quicker than outlines; the salt makes a page repeatable.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "cmr"}
_STYLE = {"font.size": 9, "axes.titlesize": 10, "axes.titleweight": "bold", "axes.edgecolor": "0.4"}


@dataclass(frozen=True)
class Text:
    """A paragraph. Its `style` is "", "aside" (small print), "callout" or "heading"."""

    kind: ClassVar[str] = "text"
    text: str
    style: str = ""


@dataclass(frozen=True)
class Bullets:
    kind: ClassVar[str] = "bullets"
    items: Sequence[str]
    heading: str = ""


@dataclass(frozen=True)
class Tiles:
    """Headline figures, as (value, what it is)."""

    kind: ClassVar[str] = "tiles"
    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Place:
    """A table cell that shows where a value lies between two ends, as a `share` from 0 to 1.

    Its interval runs from `start` to `end`, which are shares too.
    """

    kind: ClassVar[str] = "place"
    low: str
    high: str
    share: float
    start: float
    end: float


@dataclass(frozen=True)
class Flag:
    """A table cell that warns."""

    kind: ClassVar[str] = "flag"
    text: str


@dataclass(frozen=True)
class Symbol:
    """A table cell with a parameter's symbol, in which _ starts a subscript."""

    kind: ClassVar[str] = "symbol"
    text: str


Cell = str | Place | Flag | Symbol


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells. Columns whose index is in `numeric` are aligned to the right."""

    kind: ClassVar[str] = "table"
    rows: Sequence[Sequence[Cell]]
    header: Sequence[str] = ()
    numeric: Sequence[int] = ()


@dataclass(frozen=True)
class Picture:
    """A drawing, with a description for those who cannot see it."""

    kind: ClassVar[str] = "picture"
    description: str
    source: str

    @classmethod
    def of_figure(cls, figure: "Figure", description: str) -> "Picture":
        from matplotlib import rc_context

        svg = io.BytesIO()
        with rc_context(_SVG):  # type: ignore[arg-type]
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        encoded = base64.b64encode(svg.getvalue()).decode()
        return cls(description, f"data:image/svg+xml;base64,{encoded}")

    @classmethod
    def draw(
        cls,
        plot: Callable[["Axes"], object],
        description: str,
        inches: tuple[float, float] = PANEL_INCHES,
    ) -> "Picture":
        """What `plot` draws on one new axes, in the report's style."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context(_STYLE):  # type: ignore[arg-type]
            figure = Figure(figsize=inches)
            # Fixed margins line the panels up, and spare a layout engine's extra drawing.
            left, right, bottom, top = _MARGIN_INCHES.values()
            width, height = inches
            figure.subplots_adjust(
                left / width, bottom / height, 1 - right / width, 1 - top / height
            )
            ax = figure.subplots()
            ax.spines[["top", "right"]].set_visible(False)
            plot(ax)
            return cls.of_figure(figure, description)


@dataclass(frozen=True)
class Gallery:
    """Pictures of `PANEL_INCHES`, as many to a row as fit."""

    kind: ClassVar[str] = "gallery"
    pictures: Sequence[Picture]


Block = Text | Bullets | Tiles | Table | Picture | Gallery


@dataclass(frozen=True)
class Section:
    """A titled part of a page. One with no blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A report. All its text is escaped, and it loads nothing from elsewhere.

    Attributes
    ----------
    title, subtitle : str
    sections : sequence of Section
        Each has a `title`, and `blocks` of text, tables and pictures.

    Examples
    --------
    >>> "a &lt; b" in Page("Title", "", [Section("Part", [Text("a < b")])]).html()
    True
    """

    title: str
    subtitle: str
    sections: Sequence[Section]

    def html(self) -> str:
        """The whole page as text."""
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("cmr.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        sections = [section for section in self.sections if section.blocks]
        return templates.get_template("page.html").render(
            page=self, sections=sections, version=__version__
        )

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the page.

        Parameters
        ----------
        path : path
        overwrite : bool
            Replace a file that is already there, which is otherwise an error.
        """
        with atomic_write(path, overwrite=overwrite) as draft:
            draft.write_text(self.html(), encoding="utf-8", errors="replace")
