"""Metrics of search and recommendation, in which a row is a query."""
