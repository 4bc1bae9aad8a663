"""Evaluation across the ranks of `torch.distributed`.

`update` takes tensors without this module. Outside a process group, everything here acts
as it does on a group of one.
"""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

from streameval.accumulator import A, Accumulator, restored
from streameval.configuration import describe
from streameval.errors import FormatError, InputError, MergeError, StreamEvalError
from streameval.extras import needs_extra
from streameval.messages import aside, message_of

with needs_extra("torch"):
    from torch import distributed, inference_mode
    from torch.utils.data import DistributedSampler, IterableDataset, Sampler

__all__ = ["all_merge", "restore", "shard_sampler"]


def all_merge(metric: A, group: "distributed.ProcessGroup | None" = None) -> A:
    """Return, on every rank, a new accumulator with the rows of all ranks.

    Every rank of the group must call it. `metric` stays as it is, so a second call counts
    nothing twice. With NCCL, call `torch.cuda.set_device` first. Under tensor parallelism,
    where several ranks see the same rows, `group` is the data-parallel one.

    Raises
    ------
    MergeError
        On every rank, if the configurations differ or the accumulator cannot merge.
    InputError
        On every rank, if an update with CUDA tensors on any rank held a bad value.
    """
    _, size = _place(group)
    classes: dict[str, type] = {}
    cause = None
    own: bytes | StreamEvalError
    try:
        if not isinstance(metric, Accumulator):
            raise MergeError(f"all_merge takes an accumulator, not a {type(metric).__name__}")
        describe(metric, classes)
        own = metric.to_bytes()
    except Exception as error:
        # The error travels in place of the state, so that no other rank waits for this one.
        cause = error
        own = (
            InputError(message_of(error))
            if isinstance(error, InputError)
            else MergeError(str(error))
        )
    shards: list[Any] = [own] * size
    if size > 1:
        with inference_mode(False):  # in older releases, Gloo cannot write to inference tensors
            distributed.all_gather_object(shards, own, group)
    failures = {rank: shard for rank, shard in enumerate(shards) if not isinstance(shard, bytes)}
    if failures:
        raise _joint_error(failures) from cause
    # Merging in the order of the ranks gives all of them the same bits.
    total = metric.fresh()
    for rank, shard in enumerate(shards):
        try:
            total.merge(restored(shard, classes))
        except (MergeError, FormatError) as error:
            raise MergeError(f"cannot merge the state of rank {rank}: {error}") from None
    return total


def _joint_error(failures: dict[int, StreamEvalError]) -> StreamEvalError:
    """Name each rank's error. The kind and the facts are those of the first."""
    (rank, first), *others = failures.items()
    rest = "".join(f"\non rank {other}, {error}" for other, error in others)
    message = aside(f"on rank {rank}, ") + message_of(first) + aside(rest)
    return InputError(message) if isinstance(first, InputError) else MergeError(str(message))


def restore(
    metric: A, state: Mapping[str, Any], group: "distributed.ProcessGroup | None" = None
) -> A:
    """Resume from `all_merge(metric).state_dict()`, on any number of ranks, and return `metric`.

    Call it on every rank. Rank 0 takes the saved rows and the others are emptied, so the
    next `all_merge` counts each row once. It does not communicate.

    Raises
    ------
    FormatError
        If the state is damaged or of another configuration. `metric` then stays as it is.
    """
    rank, _ = _place(group)
    metric.load_state_dict(state)  # on every rank, so that a bad state stops them all
    return metric if rank == 0 else metric.reset()


def shard_sampler(dataset: Sized, group: "distributed.ProcessGroup | None" = None) -> Sampler[int]:
    """Return a sampler that gives each row of a map-style data set to exactly one rank.

    `DistributedSampler` repeats rows to give every rank as many, which biases a metric.
    Here the ranks' lengths differ by at most one, so use it for evaluation only.
    """
    if isinstance(dataset, IterableDataset) or not isinstance(dataset, Sized):
        raise InputError("shard_sampler takes a map-style data set: one with a length and indexing")
    return _ShardSampler(dataset, group)


class _ShardSampler(DistributedSampler[int]):
    """Of that class so that Lightning does not wrap it in a sampler that pads."""

    def __init__(self, dataset: Sized, group: "distributed.ProcessGroup | None") -> None:
        self._dataset = dataset
        self._group = group

    def __reduce__(self) -> tuple[Any, ...]:
        return shard_sampler, (self._dataset, self._group)

    def _rows(self) -> range:
        # Asked each time, since a loader is often built before the process group.
        rank, size = _place(self._group)
        return range(rank, len(self._dataset), size)

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows())

    def __len__(self) -> int:
        return len(self._rows())


def _place(group: "distributed.ProcessGroup | None") -> tuple[int, int]:
    """Return this process's rank in the group, and the group's size."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return 0, 1
    rank = distributed.get_rank(group)
    if rank < 0:
        raise InputError("this process is not a member of the group")
    return rank, distributed.get_world_size(group)
