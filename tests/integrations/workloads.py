"""Accumulators with tensors to feed them, for each way of staging."""

from collections.abc import Callable
from typing import NamedTuple

import torch

import streameval as se

K = 7


class Workload(NamedTuple):
    metric: se.Accumulator
    arguments: Callable  # () -> the keyword arguments of update
    staged_bytes: int  # the most that an update may leave on the device
    is_exact: bool = True


def logits(dtype=torch.bfloat16, rows=40, width=K):
    """Whole numbers, so that many tie; some classes are masked."""
    scores = (3 * torch.randn(rows, width)).round().to(dtype)
    scores[::5, 1] = -torch.inf
    return {"y_true": torch.randint(width, (rows,)), "y_pred": scores}


def wide():
    return logits(width=1000)


def probabilities():
    given = logits(torch.float32)
    return given | {"y_pred": given["y_pred"].softmax(1)}


def labels_and_scores():
    given = wide()
    return given | {"y_pred": torch.randint(K, (40,)), "y_score": given["y_pred"]}


def tokens():
    truth = torch.randint(K, (4, 10))
    truth[:, 7:] = -100
    scores = torch.randn(4, K, 10, requires_grad=True).transpose(1, 2) * 2
    scores[:, 9] = torch.nan
    return {"y_true": truth, "y_pred": scores, "sample_weight": torch.randint(4, (4,))}


def pixels():
    truth = torch.randint(K + 1, (2, 130, 257), dtype=torch.uint8)
    truth[truth == K] = 255
    return {"y_true": truth, "y_pred": torch.randn(2, K, 130, 257, dtype=torch.float16)}


def masks():
    """0.3 is no float16: the nearest lies above it, and the threshold must not be rounded."""
    scores = torch.randint(11, (2, 1, 130, 257)).div(10).half()
    return {"y_true": torch.randint(2, scores.shape).float(), "y_pred": scores}


def binary():
    return {"y_true": torch.rand(40) < 0.5, "y_pred": torch.rand(40, 1)}


def grouped():
    return logits() | {"group": ["a", "b"] * 20}


def classifier(**options):
    return se.Suite(
        f1=se.F1(average="macro", **options),
        top=se.TopKAccuracy(k=3, **options),
        ari=se.AdjustedRandIndex(**options),
    )


def proper_scores(**options):
    return se.Suite([se.LogLoss(**options), se.BrierScore(**options)])


IOU = se.Jaccard(average="macro", class_axis=1, ignore_label=255)
TOKENS = {"class_axis": -1, "ignore_label": -100}

WORKLOADS = {
    "logits": Workload(classifier(), wide, 40 * 22),
    "named classes": Workload(se.F1(average=None, classes=range(K)[::-1]), logits, 40 * 18),
    "labels and scores": Workload(classifier(), labels_and_scores, 40 * 22),
    "tokens": Workload(classifier(**TOKENS), tokens, 40 * 25),
    "token loss": Workload(proper_scores(from_logits=True, **TOKENS), tokens, 40 * 25, False),
    "loss of logits": Workload(proper_scores(from_logits=True), wide, 40 * 20, False),
    "loss of probabilities": Workload(proper_scores(), probabilities, 40 * 28, False),
    "pixels": Workload(IOU, pixels, 500),
    "masks": Workload(se.Jaccard(threshold=0.30005, flatten=True), masks, 100),
    "scores": Workload(se.Suite([se.ROCAUC(), se.F1(threshold=0.5)]), binary, 40 * 5),
    "class histograms": Workload(se.ROCAUC(), probabilities, 40 * 36),
    "groups": Workload(se.GroupBy(se.Accuracy()), grouped, 40 * 30),
    "rolling": Workload(se.Rolling(se.Accuracy(), size=50), logits, 40 * 22),
    "loss": Workload(se.Mean(), lambda: {"y_true": torch.rand((), requires_grad=True) * 2}, 4),
    "weighted loss": Workload(
        se.Mean(), lambda: {"y_true": torch.rand(()), "sample_weight": 32}, 12
    ),
}


def moved(given, device):
    return {name: v.to(device) if torch.is_tensor(v) else v for name, v in given.items()}


def as_numpy(given):
    """The same values in a form that is never staged."""

    def convert(tensor):
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True).copy()

    return {name: convert(v) if torch.is_tensor(v) else v for name, v in given.items()}
