"""Metrics on true and predicted values."""
