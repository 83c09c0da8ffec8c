"""Self-contained HTML reports of a fit and of a data set."""

from cmr.report.page import (
    Bullets,
    Flag,
    Gallery,
    Page,
    Picture,
    Place,
    Section,
    Table,
    Text,
    Tiles,
)

__all__ = [
    "Bullets",
    "Flag",
    "Gallery",
    "Page",
    "Picture",
    "Place",
    "Section",
    "Table",
    "Text",
    "Tiles",
]
