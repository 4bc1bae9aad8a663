"""Pictures of accumulators. These modules import Matplotlib, so they load on first use."""
