"""Self-contained HTML reports of a fit and of a data set."""

from cmr.fitting.assessment import Assessment, assess
from cmr.report.data import Survey, data_page, data_report, survey
from cmr.report.fit import fit_page, fit_report, fit_summary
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
from cmr.report.studies import study_report, study_section

__all__ = [
    "Assessment",
    "Bullets",
    "Flag",
    "Gallery",
    "Page",
    "Picture",
    "Place",
    "Section",
    "Survey",
    "Table",
    "Text",
    "Tiles",
    "assess",
    "data_page",
    "data_report",
    "fit_page",
    "fit_report",
    "fit_summary",
    "study_report",
    "study_section",
    "survey",
]
