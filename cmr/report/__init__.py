"""Self-contained HTML reports of a fit, of a data set and of a study."""

from cmr.report.assessment import Assessment as Assessment
from cmr.report.assessment import assess as assess
from cmr.report.data import data_page as data_page
from cmr.report.data import data_report
from cmr.report.data import survey as survey
from cmr.report.fit import fit_page as fit_page
from cmr.report.fit import fit_report
from cmr.report.fit import fit_summary as fit_summary
from cmr.report.page import Page
from cmr.report.studies import study_report

__all__ = ["Page", "data_report", "fit_report", "study_report"]
