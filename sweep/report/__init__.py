"""One self-contained HTML page on a sweep: what won, by how much, and why."""

from sweep.report.page import write_report

__all__ = ["write_report"]
