"""The joint states of a comparison, in the same suites, groups and windows as the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streameval.accumulator import Accumulator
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


def joint_twin(value: Any, models: Sequence[str]) -> Any:
    """Build an accumulator again, with a `Joint` for each metric inside."""
    if isinstance(value, dict):
        return {name: joint_twin(item, models) for name, item in value.items()}
    if not isinstance(value, Accumulator):
        return value
    if value._division in (None, "units"):
        return Joint(value, models)
    return value._from_config(joint_twin(value._config(), models))
