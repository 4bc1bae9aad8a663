"""The module paths that pickles name: public ones in new pickles, and private ones in old."""

import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from streameval.accumulator import restored
from streameval.metrics.classification.report import Line
from streameval.monitor.monitor import Monitor

# Where the first release defined its public names. Modules may move, but none leaves this list.
_RELEASED_MODULES = (
    "accumulator compose.group_by compose.rolling compose.suite compose.windowed errors "
    "functions metrics.agreement metrics.base metrics.classification metrics.clustering "
    "metrics.confusion metrics.features metrics.information metrics.losses metrics.matrix "
    "metrics.means metrics.precision_recall metrics.probability metrics.quantiles "
    "metrics.ranking metrics.regression metrics.report metrics.sample metrics.silhouette "
    "metrics.top_k metrics.with_interval monitor.events monitor.monitor report.public "
    "sources.evaluate "
)


def _reopened(path: Path, read_only: bool, timeout: float) -> Monitor:
    return Monitor(path, read_only=read_only, timeout=timeout)


def settle_paths(public: Mapping[str, Any]) -> None:
    """Make the package the home of its public names, and let their old homes still find them."""
    for value in public.values():
        value.__module__ = "streameval"
    released = {**public, "restored": restored, "_Line": Line, "_reopened": _reopened}

    def find(name: str) -> Any:
        if name not in released:
            raise AttributeError(name)
        return released[name]

    for name in _RELEASED_MODULES.split():
        path = f"streameval.{name}"
        stub = module_from_spec(ModuleSpec(path, None))
        vars(sys.modules.setdefault(path, stub))["__getattr__"] = find
