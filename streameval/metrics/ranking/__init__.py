"""Metrics on how scores order the rows."""
