"""Accumulators made of other accumulators. They know no concrete metric."""
