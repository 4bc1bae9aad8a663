"""Public names."""

from streameval.metrics.clustering import FowlkesMallows
from streameval.metrics.features import CalinskiHarabasz
from streameval.metrics.information import (
    AdjustedMutualInfo,
    Completeness,
    Homogeneity,
    MutualInfo,
    NormalizedMutualInfo,
    VMeasure,
)
from streameval.metrics.sample import Sample
from streameval.metrics.silhouette import Silhouette, silhouette_samples

__all__ = [
    "AdjustedMutualInfo",
    "CalinskiHarabasz",
    "Completeness",
    "FowlkesMallows",
    "Homogeneity",
    "MutualInfo",
    "NormalizedMutualInfo",
    "Sample",
    "Silhouette",
    "VMeasure",
    "silhouette_samples",
]
