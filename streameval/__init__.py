"""Streaming, mergeable evaluation metrics: one answer, however the data is split.

The public names are those below, `streameval.testing` and `streameval.integrations`.
Every other module is private.
"""

from streameval import exports as _exports
from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.rolling import Rolling
from streameval.compose.suite import Suite
from streameval.compose.windowed import Windowed
from streameval.errors import FormatError, InputError, MergeError, MetricWarning, StreamEvalError
from streameval.exports.clusters import *  # noqa: F403
from streameval.exports.counts import *  # noqa: F403
from streameval.exports.monitor import *  # noqa: F403
from streameval.exports.report import *  # noqa: F403
from streameval.exports.sources import *  # noqa: F403
from streameval.exports.sums import *  # noqa: F403
from streameval.functions import from_bytes, load, merge
from streameval.metrics.base import Metric
from streameval.metrics.classification import F1, MCC, Accuracy, Precision, Recall
from streameval.metrics.clustering import AdjustedRandIndex, RandIndex
from streameval.metrics.confusion import ConfusionMetric, ConfusionTable
from streameval.metrics.matrix import ConfusionMatrix
from streameval.metrics.ranking import ROCAUC, ROCCurve, auc
from streameval.metrics.regression import MAE, MSE, R2, RMSE
from streameval.metrics.report import ClassificationReport

__version__ = "0.1.0"

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "R2",
    "RMSE",
    "ROCAUC",
    "Accumulator",
    "Accuracy",
    "AdjustedRandIndex",
    "ClassificationReport",
    "ConfusionMatrix",
    "ConfusionMetric",
    "ConfusionTable",
    "FormatError",
    "GroupBy",
    "InputError",
    "MergeError",
    "Metric",
    "MetricWarning",
    "Precision",
    "ROCCurve",
    "RandIndex",
    "Recall",
    "Rolling",
    "StreamEvalError",
    "Suite",
    "Windowed",
    "auc",
    "from_bytes",
    "load",
    "merge",
]
__all__ += _exports.clusters.__all__
__all__ += _exports.counts.__all__
__all__ += _exports.monitor.__all__
__all__ += _exports.report.__all__
__all__ += _exports.sources.__all__
__all__ += _exports.sums.__all__
