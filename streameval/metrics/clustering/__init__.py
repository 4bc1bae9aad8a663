"""Metrics on clusters, against the truth or by the rows' features."""
