"""Self-contained HTML pages of results."""

from run_harness.report.page import Section, data_url, fill_template, write_page

__all__ = ["Section", "data_url", "fill_template", "write_page"]
