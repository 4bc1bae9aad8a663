"""How a backend runs SQL within one transaction."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

LOWEST, HIGHEST = ALL_PANES = (-(2**62), 2**62)


class Statements(ABC):
    """What differs between databases, whatever the table."""

    @abstractmethod
    def now(self) -> int:
        """Return the store's clock, which all hosts share."""

    @abstractmethod
    def _run(self, statement: str, *values: Any) -> Iterable[tuple[Any, ...]]:
        """Run a statement with a `?` for each value. Others may run while its rows are read."""

    @abstractmethod
    def _run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        """Run a statement for each row of values, and return how many rows it changed in all."""

    @abstractmethod
    def _among(self, values: Sequence[str] | Sequence[int]) -> tuple[str, Any]:
        """Return SQL that follows a column to say that it is one of these, and its one value."""

    @abstractmethod
    def faults(self) -> list[str]:
        """Return what the database's own check finds wrong, if it has one."""

    def _scan(self, statement: str, *values: Any) -> Iterable[tuple[Any, ...]]:
        """Run a query whose rows may not fit in memory."""
        return self._run(statement, *values)

    def _one(self, statement: str, *values: Any) -> Any:
        rows = list(self._run(statement, *values))
        return rows[0] if rows else None
