"""The logger to which monitors write."""

import logging

logger = logging.getLogger("streameval.monitor")
