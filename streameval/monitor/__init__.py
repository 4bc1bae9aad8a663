"""A live model's metrics: the label join, its store, alerts, Prometheus and the dashboard."""
