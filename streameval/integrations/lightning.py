"""A Lightning callback that resets, merges and logs accumulators each epoch."""

import contextlib
import uuid
from collections.abc import Mapping
from typing import Any, TypeAlias

from streameval.accumulator import Accumulator
from streameval.errors import FormatError, InputError, StreamEvalError, warn
from streameval.extras import needs_extra

with needs_extra("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.utilities import CombinedLoader
    from torch.distributed import ProcessGroup

    from streameval.integrations._mailbox import collect
    from streameval.integrations.torch import all_merge, restore

__all__ = ["EpochMetrics"]

_Given: TypeAlias = Accumulator[Any] | Mapping[str, Accumulator[Any]] | None
_ByPrefix: TypeAlias = dict[str, Accumulator[Any]]

# How long a checkpoint waits for the rows of other ranks. After an exception they may never come.
_SECONDS, _SECONDS_AFTER_EXCEPTION = 30.0, 5.0


class EpochMetrics(Callback):
    """Reset accumulators as an epoch starts, and log them, merged over ranks, as it ends.

    The module's steps call `update` on the accumulators given here. The suite member "f1"
    of `val=` is logged as "val_f1", for `ModelCheckpoint` and `EarlyStopping` to monitor.
    Sanity-check batches are left out, and checkpoints hold the training epoch's rows so far.

    Parameters
    ----------
    train, val, test : Accumulator or mapping, optional
        The stage's accumulator, or several by name, such as one for each data loader.
        Those of `val={"clean": ..., "noisy": ...}` log "val_clean_f1" and "val_noisy_f1".
    prog_bar : bool
        Show the values in the progress bar too.
    """

    _fit = ""  # with the number of training batches begun, it names a moment on every rank
    _batches = 0
    _is_interrupted = False
    _mesh: Any = None

    def __init__(
        self,
        *,
        train: _Given = None,
        val: _Given = None,
        test: _Given = None,
        prog_bar: bool = False,
    ) -> None:
        self._train = _by_prefix("train", train)
        self._val = _by_prefix("val", val)
        self._test = _by_prefix("test", test)
        self._prog_bar = prog_bar
        if {*map(id, self._train.values())} & {*map(id, self._val.values())}:
            raise InputError(
                "validation runs inside the training epoch, so train= and val= cannot share an "
                "accumulator; make a second one with fresh()"
            )

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._mesh = pl_module.device_mesh
        self._batches, self._is_interrupted = 0, False
        if self._train:
            self._fit = trainer.strategy.broadcast(uuid.uuid4().hex)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._is_interrupted = True

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._batches += 1
        # Resumed from an epoch's last step, Lightning starts the next without on_train_epoch_start.
        if batch_idx == 0:
            _reset(self._train)

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _reset(self._val)
        if self._val and not trainer.sanity_checking:
            _warn_of_padding(trainer.val_dataloaders)

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _reset(self._test)
        if self._test:
            _warn_of_padding(trainer.test_dataloaders)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(self._train, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(self._val, pl_module)
            return
        for metric in self._val.values():
            all_merge(metric, self._group())  # bad CUDA input should stop the run here
        _reset(self._val)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(self._test, pl_module)

    def state_dict(self) -> dict[str, Any]:
        """Return the training rows, on rank 0 those of every rank that is saving too.

        A rank may be alone in taking a checkpoint, so this joins no collective.
        """
        if not self._train:
            return {}
        own = {prefix: metric.state_dict() for prefix, metric in self._train.items()}
        seconds = _SECONDS_AFTER_EXCEPTION if self._is_interrupted else _SECONDS
        shards = collect(own, f"{self._fit}/{self._batches}", self._group(), seconds)
        return {
            prefix: _merged(metric, [shard and shard.get(prefix) for shard in shards])
            for prefix, metric in self._train.items()
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for prefix, metric in self._train.items():
            state = state_dict.get(prefix, {})
            try:
                restore(metric, state, self._group())
            except FormatError as error:
                # A changed metric is no reason to refuse the model's weights.
                metric.reset()
                warn(f"the {prefix} metrics resume without the checkpoint's rows: {error}")
            if state.get("absent_ranks") and metric.count:
                warn(
                    f"the {prefix} metrics resume without this epoch's rows of the ranks "
                    f"{state['absent_ranks']}, which did not take part in the checkpoint"
                )

    def _group(self) -> ProcessGroup | None:
        """Return ranks that together see each row once. Tensor-parallel ones see the same rows."""
        return None if self._mesh is None else self._mesh.get_group("data_parallel")

    def _log(self, metrics: _ByPrefix, module: LightningModule) -> None:
        for prefix, metric in metrics.items():
            for row in all_merge(metric, self._group()).to_rows():
                name = f"{prefix}_{row['metric']}"
                for part in (row["group"], row["window"]):
                    name += "" if part is None else f"/{part}"
                # The ranks agree already. Lightning asks for a reduction, and this one is exact.
                module.log(
                    name, row["value"], prog_bar=self._prog_bar, sync_dist=True, reduce_fx="max"
                )


def _by_prefix(stage: str, given: _Given) -> _ByPrefix:
    if isinstance(given, Mapping):
        metrics = {f"{stage}_{name}": metric for name, metric in given.items()}
    else:
        metrics = {} if given is None else {stage: given}
    for metric in metrics.values():
        if not isinstance(metric, Accumulator):
            raise InputError(f"{stage}= takes an accumulator or a dict of them, not {metric!r}")
        metric._check_mergeable(metric)
    return metrics


def _merged(metric: Accumulator[Any], states: list[Any]) -> dict[str, Any]:
    """Return the state of the ranks' rows, and which ranks' it lacks."""
    total, absent = metric.fresh(), set(range(len(states)))
    for rank, state in enumerate(states):
        with contextlib.suppress(StreamEvalError):  # the epoch's end will report it
            total.merge(metric.fresh().load_state_dict(state or {}))
            absent.remove(rank)
    return {**total.state_dict(), "absent_ranks": sorted(absent)}


def _reset(metrics: _ByPrefix) -> None:
    for metric in metrics.values():
        metric.reset()


def _warn_of_padding(loaders: Any) -> None:
    """Lightning gives a plain loader a `DistributedSampler`, which may repeat rows."""
    for loader in CombinedLoader(loaders).flattened:
        batches = getattr(loader, "batch_sampler", None)
        sampler: Any = getattr(loader if batches is None else batches, "sampler", None)
        if hasattr(sampler, "total_size") and sampler.total_size > len(sampler.dataset):
            warn(
                f"the sampler pads {len(sampler.dataset):,} rows to {sampler.total_size:,}, so "
                "some count twice; give the loader sampler=shard_sampler(dataset)"
            )
