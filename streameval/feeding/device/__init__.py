"""Taking tensors on a GPU without waiting for it.

Reading a value on the host waits for all the work queued on the device. So an update only
queues work: `stage` keeps its outputs, a plan (`plans`, `dense`) that `planner` picks says
what those are, and `reductions` lists the specs that can do with a few `measures` of each row.

`dynamo` keeps `torch.compile` from tracing any of this.

Only `stage` and `dynamo` are imported before a tensor is in hand. The other modules import torch.
"""
