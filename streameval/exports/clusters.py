"""Public names."""

from streameval.metrics.sample import Sample
from streameval.metrics.silhouette import Silhouette, silhouette_samples

__all__ = ["Sample", "Silhouette", "silhouette_samples"]
