"""Public names of the classification and ranking catalogue."""

from streameval.metrics.agreement import BalancedAccuracy, CohenKappa, GeometricMean
from streameval.metrics.classification import FBeta, HammingLoss, Jaccard, Specificity
from streameval.metrics.precision_recall import (
    AveragePrecision,
    BestThreshold,
    PrecisionRecallCurve,
)
from streameval.metrics.ranking import KolmogorovSmirnov
from streameval.metrics.top_k import TopKAccuracy

__all__ = [
    "AveragePrecision",
    "BalancedAccuracy",
    "BestThreshold",
    "CohenKappa",
    "FBeta",
    "GeometricMean",
    "HammingLoss",
    "Jaccard",
    "KolmogorovSmirnov",
    "PrecisionRecallCurve",
    "Specificity",
    "TopKAccuracy",
]
