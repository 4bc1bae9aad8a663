"""What a monitor keeps beside its metrics, for its rules and its signals."""

from streameval.monitor.kept.metrics import evidence_for, predictions_for

__all__ = ["evidence_for", "predictions_for"]
