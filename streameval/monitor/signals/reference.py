"""What predictions looked like while all was well, and what their labels then were."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.compose.group_by import dump_key
from streameval.inputs.groups import Key
from streameval.kernels.histogram import PLAIN_WIDTH
from streameval.monitor.signals.calibration import Calibration
from streameval.monitor.signals.distributions import Distribution
from streameval.monitor.signals.estimates import BinaryTask
from streameval.states.histogram import Bins
from streameval.storage import container

# All rows as one, or else the positions in the key to group by. With none, it is the whole key.
Split: TypeAlias = tuple[int, ...] | None


def slice_name(split: Split, key: Key) -> str:
    """Name all rows, or one group of a split."""
    return "" if split is None else json.dumps([split, dump_key(key)])


class Baseline(NamedTuple):
    """The reference of one model, for all rows or for one group's."""

    distribution: Distribution
    calibration: Calibration | None


@dataclass(frozen=True)
class Reference:
    """Each model's task, and its baselines by `slice_name`. A lone model is called ""."""

    tasks: Mapping[str, BinaryTask | None]
    baselines: Mapping[tuple[str, str], Baseline]

    def to_bytes(self) -> bytes:
        """Return what the store keeps."""
        tasks = [[model, task and list(vars(task).values())] for model, task in self.tasks.items()]
        baselines = [[*place, _dump(each)] for place, each in self.baselines.items()]
        return container.encode({"tasks": tasks, "baselines": baselines})

    @staticmethod
    def from_bytes(data: bytes) -> "Reference":
        """Invert `to_bytes`."""
        tree = container.decode(data)
        tasks = {
            model: task and BinaryTask(*(part and tuple(part) for part in task))
            for model, task in tree["tasks"]
        }
        return Reference(tasks, {(a, b): _load(each) for a, b, each in tree["baselines"]})


def _dump(baseline: Baseline) -> dict[str, Any]:
    distribution, calibration = baseline
    return {
        "size": distribution.size,
        "labels": list(map(list, distribution.labels.items())),
        "bins": _dump_bins(distribution.bins),
        "blocks": calibration and _dump_bins(calibration.blocks),
    }


def _load(tree: dict[str, Any]) -> Baseline:
    return Baseline(
        Distribution(tree["size"], _load_bins(*tree["bins"]), dict(tree["labels"])),
        tree["blocks"] and Calibration(_load_bins(*tree["blocks"])),
    )


def _dump_bins(bins: Bins) -> list[Any]:
    return [bins.table[:, :PLAIN_WIDTH].ravel(), bins.level]


def _load_bins(values: Any, level: int) -> Bins:
    return Bins(np.array(values, np.float64).reshape(-1, PLAIN_WIDTH), level)
