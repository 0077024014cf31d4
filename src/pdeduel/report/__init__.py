"""The HTML report and the exports for papers, made from stored results alone."""

from pdeduel.report.entries import time_to
from pdeduel.report.exports import export
from pdeduel.report.page import write_report

__all__ = ["export", "time_to", "write_report"]
