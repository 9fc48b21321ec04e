"""Self-contained HTML pages of results."""

from run_harness.report.page import Section, write_page

__all__ = ["Section", "write_page"]
