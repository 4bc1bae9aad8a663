"""Public names by area."""
