"""Self-contained HTML pages of results."""

from run_harness.report.page import Section, fill_template, write_page

__all__ = ["Section", "fill_template", "write_page"]
