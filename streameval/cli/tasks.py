"""The suites that `--task` stands for."""

from enum import StrEnum, auto

from streameval.compose.suite import Suite
from streameval.metrics.with_interval import keeping_interval
from streameval.results.conditions import plain


class Task(StrEnum):
    """A kind of model."""

    REGRESSION = auto()
    CLASSIFICATION = auto()
    CLUSTERING = auto()


REGRESSION = ["mae", "mse", "rmse", "r2", "meanerror"]
AVERAGED = ["precision", "recall", "f1"]
ON_SCORES = ["rocauc", "averageprecision"]
AGAINST_TRUTH = ["adjustedrandindex", "normalizedmutualinfo", "homogeneity", "completeness"]
ON_FEATURES = ["silhouette", "calinskiharabasz"]


def suite_options(
    task: Task | None,
    chosen: list[str],
    *,
    labels: bool,
    scores: bool,
    truth: bool,
    features: bool,
    average: str | None = None,
) -> list[str]:
    """Return the task's metrics that the columns allow, then the chosen, which replace them."""
    options = []
    if task is Task.REGRESSION:
        options = REGRESSION
    elif task is Task.CLASSIFICATION:
        averaged = [f"{name}:average={average}" if average else name for name in AVERAGED]
        # Ranking metrics have no binary or micro average.
        ranking = [name + ":average=macro" * (average in ("binary", "micro")) for name in ON_SCORES]
        options = ["accuracy", *averaged, "mcc"] * labels + ranking * scores
    elif task is Task.CLUSTERING:
        options = AGAINST_TRUTH * (truth or not features) + ON_FEATURES * features
    replaced = {plain(option.partition(":")[0]) for option in chosen}
    return [option for option in options if option.partition(":")[0] not in replaced] + chosen


def with_intervals(suite: Suite) -> Suite:
    """Keep whatever the members' intervals need."""
    return Suite({name: keeping_interval(suite[name]) for name in suite})
