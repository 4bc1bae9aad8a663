"""Public names."""

from streameval.report.public import plot, write_report

__all__ = ["plot", "write_report"]
