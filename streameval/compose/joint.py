"""The joint states of a comparison, in the same suites, groups and windows as the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streameval.accumulator import Accumulator
from streameval.configuration import with_each_inner
from streameval.inputs.needs import Need
from streameval.results.spread import Pairing
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS, RowCount


@dataclass(frozen=True)
class _RowsOf(RowCount):
    """Tells a `Rolling` which columns a metric reads, whether or not a joint state does."""

    reads: frozenset[Need] = frozenset()
    of_models: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[str, ...]:
        return self.of_models

    @property
    def needs(self) -> frozenset[Need]:
        return self.reads


class Joint(Accumulator[None], kind="streameval.Joint"):
    """Stands where a metric does, and keeps what pairs each challenger with the baseline."""

    def __init__(self, metric: Any, models: Sequence[str]) -> None:
        old, *others = models
        # Units pair the models by themselves.
        is_paired = metric._division == "units"
        self.pairings: dict[str, Pairing] = (
            {} if is_paired else {new: metric._pairing(old, new) for new in others}
        )
        specs = [spec for pairing in self.pairings.values() for spec in pairing.specs()]
        self._declare(
            [ROWS, _RowsOf(False, metric._layout.needs, tuple(models)), *specs], metric._options
        )

    def _compute(self, states: Bundle) -> None:
        return None

    def _count(self, states: Bundle) -> int:
        return states[ROWS].count

    def _config(self) -> dict[str, Any]:
        return {}

    def _signature(self) -> str:
        return "Joint()"


def joint_twin(accumulator: Accumulator[Any], models: Sequence[str]) -> Accumulator[Any]:
    """Build an accumulator again, with a `Joint` for each metric inside."""
    if accumulator._division in (None, "units"):
        return Joint(accumulator, models)
    config = with_each_inner(accumulator._config(), lambda inner: joint_twin(inner, models))
    return accumulator._from_config(config)
