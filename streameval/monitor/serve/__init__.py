"""A store's numbers for people and for Prometheus."""
