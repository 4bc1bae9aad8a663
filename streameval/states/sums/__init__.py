"""Exact sums, and the per-row terms that they add up."""
