"""Checking predictions and labels, and pairing them by id."""
