"""Metrics on true and predicted labels."""
