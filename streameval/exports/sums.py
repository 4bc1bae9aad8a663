"""Public names."""

from streameval.metrics.losses import MAPE, MSLE, RMSLE, SMAPE, PinballLoss, TweedieDeviance
from streameval.metrics.means import MeanMetric
from streameval.metrics.probability import BrierScore, CalibrationCurve, CalibrationError, LogLoss
from streameval.metrics.quantiles import ErrorQuantile, MaxError, MedianAbsoluteError
from streameval.metrics.regression import (
    AdjustedR2,
    ExplainedVariance,
    Mean,
    MeanError,
    PearsonCorrelation,
)
from streameval.metrics.with_interval import WithInterval

__all__ = [
    "MAPE",
    "MSLE",
    "RMSLE",
    "SMAPE",
    "AdjustedR2",
    "BrierScore",
    "CalibrationCurve",
    "CalibrationError",
    "ErrorQuantile",
    "ExplainedVariance",
    "LogLoss",
    "MaxError",
    "Mean",
    "MeanError",
    "MeanMetric",
    "MedianAbsoluteError",
    "PearsonCorrelation",
    "PinballLoss",
    "TweedieDeviance",
    "WithInterval",
]
