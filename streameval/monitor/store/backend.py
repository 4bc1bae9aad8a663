"""What a database must offer to hold a monitor. `tables.py` has the operations within it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager

from streameval.errors import StoreError
from streameval.monitor.store.tables import Tables

SCHEMA_VERSION = 2


class Backend(ABC):
    """One monitor's place in a database, which threads and forked processes may share.

    Making one touches nothing. Every failure is a `StoreError` or a `FormatError`.

    Attributes
    ----------
    address : str
        What opens it again. It may hold a password.
    name, title : str
        What messages call it, and what a page does.
    stays_open : bool
        Set once rows are logged. Until then, connections need not outlast a transaction.
    """

    address: str
    name: str
    title: str

    def __init__(self, timeout: float, read_only: bool) -> None:
        self.timeout, self.read_only, self.stays_open = timeout, read_only, False

    def check_writable(self) -> None:
        """Refuse a change if the store was opened for reading."""
        if self.read_only:
            raise StoreError(f"{self.name} was opened with read_only=True")

    @abstractmethod
    def exists(self) -> bool:
        """Tell whether a store is there, and bring it up to date. Refuse anything else."""

    @abstractmethod
    def create(self, fill: Callable[[Tables], object]) -> bool:
        """Make and fill the tables in one transaction. Return False if they were there already."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Tables]:
        """See the store as of one moment. Writers carry on meanwhile."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Tables]:
        """Change the store wholly or not at all. Writers take turns, and each sees the last."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the connections. The next transaction makes them again."""
