"""Public names."""

from streameval.monitor.database import StoreError
from streameval.monitor.events import Alert
from streameval.monitor.monitor import Monitor

__all__ = ["Alert", "Monitor", "StoreError"]
