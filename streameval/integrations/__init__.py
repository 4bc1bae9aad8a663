"""Adapters for other libraries, each named after its own. Import the one that you use."""
