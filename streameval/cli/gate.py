"""The flags of a release gate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from streameval.accumulator import Accumulator
from streameval.cli.flags import GATES, Texts, flag
from streameval.cli.tree import named_reading
from streameval.compose.rollups import rolled_up
from streameval.errors import InputError, located
from streameval.functions import load
from streameval.results.baseline import Baseline
from streameval.results.conditions import NUMBER as NUMBER
from streameval.results.gates import Gate


@dataclass(frozen=True, kw_only=True)
class GateFlags:
    """The conditions that decide the exit status."""

    require: Annotated[
        Texts,
        flag(
            "--require",
            GATES,
            "CONDITION",
            'Exit with 1 unless it holds over all rows, such as "f1>=0.8" or "f1.low>0.7".',
        ),
    ] = None
    require_each: Annotated[
        Texts, flag("--require-each", GATES, "CONDITION", "The same, in every group and window.")
    ] = None
    min_rows: Annotated[
        int, flag("--min-rows", GATES, "N", "Smaller groups are named, and not judged.", min=0)
    ] = 0
    baseline: Annotated[
        Path | None, flag("--baseline", GATES, "STATE", 'An earlier state, for "f1.change>=-0.01".')
    ] = None

    @property
    def inputs(self) -> list[str]:
        """The baseline. A run that failed and saved over it would pass when run again."""
        return [str(self.baseline)] if self.baseline else []

    def gate(self, accumulator: Accumulator[Any]) -> Gate:
        """Return the gate for an accumulator, which need not have its rows yet."""
        baseline = None
        if self.baseline:
            earlier = load(self.baseline)
            names, theirs = accumulator._key_columns(), earlier._key_columns()
            if self.require_each and names and theirs and names != theirs:
                try:
                    earlier = rolled_up(earlier, names)
                except InputError as error:
                    raise located(f"{self.baseline} has other groups", error) from None
            baseline = Baseline(named_reading(earlier))
        overall, each = self.require or (), self.require_each or ()
        return Gate(named_reading(accumulator), overall, each, self.min_rows, baseline)
