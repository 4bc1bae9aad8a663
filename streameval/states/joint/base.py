"""What the statistics of two models share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streameval.inputs.needs import Need
from streameval.states.base import S, Spec
from streameval.states.of_model import OfModel


@dataclass(frozen=True)
class JointSpec(Spec[S]):
    """A statistic of the rows that one spec reads for each of two models."""

    spec: Spec[Any]
    old: str
    new: str

    @property
    def needs(self) -> frozenset[Need]:
        return self.spec.needs

    @property
    def parts(self) -> Sequence[Spec[Any]]:
        return OfModel(self.spec, self.old), OfModel(self.spec, self.new)
