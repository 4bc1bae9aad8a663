"""Mergeable statistics, and the store that feeds them."""
