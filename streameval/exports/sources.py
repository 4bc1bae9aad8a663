"""Public names."""

from streameval.sources.evaluate import evaluate

__all__ = ["evaluate"]
