"""Logging that returns at once: calls are checked, queued, and written by a thread."""
