"""A Lightning callback that resets, merges and logs accumulators each epoch."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from streameval.accumulator import Accumulator
from streameval.errors import FormatError, InputError, warn
from streameval.extras import needs_extra

with needs_extra("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.utilities import CombinedLoader

    from streameval.integrations.torch import all_merge, restore

__all__ = ["EpochMetrics"]

_Given: TypeAlias = Accumulator[Any] | Mapping[str, Accumulator[Any]] | None
_ByPrefix: TypeAlias = dict[str, Accumulator[Any]]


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

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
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
            all_merge(metric)  # bad CUDA input should stop the run here, not an epoch later
        _reset(self._val)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(self._test, pl_module)

    def state_dict(self) -> dict[str, Any]:
        """Return the training rows of all ranks. Lightning calls it on each of them."""
        return {prefix: all_merge(metric).state_dict() for prefix, metric in self._train.items()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for prefix, metric in self._train.items():
            try:
                restore(metric, state_dict.get(prefix, {}))
            except FormatError as error:
                # A changed metric is no reason to refuse the model's weights.
                metric.reset()
                warn(f"the {prefix} metrics resume without the checkpoint's rows: {error}")

    def _log(self, metrics: _ByPrefix, module: LightningModule) -> None:
        for prefix, metric in metrics.items():
            for row in all_merge(metric).to_rows():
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
