"""A small Lightning module, and what each rank of a distributed run does with it."""

import contextlib
import os
import pickle
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import lightning as L
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, OnExceptionCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy
from torch.distributed.tensor.parallel import RowwiseParallel, parallelize_module
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import EpochMetrics
from streameval.integrations.torch import shard_sampler
from tests.integrations.ranks import ROWS, data


class Replay(L.LightningModule):
    """Its predictions are its inputs, so the right values are known."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.val_metrics = se.Suite(f1=se.F1(average="macro"), accuracy=se.Accuracy())
        self.train_metrics = se.Accuracy()

    def configure_callbacks(self):
        return EpochMetrics(train=self.train_metrics, val=self.val_metrics, test=self.val_metrics)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def training_step(self, batch):
        self.train_metrics.update(batch[0], batch[1] + self.weight)
        return self.weight**2

    def validation_step(self, batch):
        self.val_metrics.update(*batch)

    test_step = validation_step


def loader(rows=ROWS, size=10, **options):
    return DataLoader(TensorDataset(*(part[:rows] for part in data())), size, **options)


def trainer(folder, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return L.Trainer(accelerator="cpu", default_root_dir=folder, **quiet | options)


class Parallel(Replay):
    """Its validation logits pass through an identity that is split over the ranks."""

    def __init__(self):
        super().__init__()
        self.val_metrics = se.Suite(ari=se.AdjustedRandIndex())  # repeated rows change it

    def configure_model(self):
        layer = torch.nn.Linear(4, 4, bias=False)
        torch.nn.init.eye_(layer.weight)
        style = RowwiseParallel(input_layouts=torch.distributed.tensor.Replicate())
        self.layer = parallelize_module(layer, self.device_mesh["tensor_parallel"], style)

    def configure_optimizers(self):
        return torch.optim.SGD([self.weight], 0.1)

    def validation_step(self, batch):
        self.val_metrics.update(batch[0], self.layer(batch[1]).argmax(1))


class Failing(Replay):
    """In the third step the failing ranks raise. Any other waits for them to go on."""

    def __init__(self, ranks):
        super().__init__()
        self.ranks = ranks

    def training_step(self, batch, batch_idx):
        if batch_idx == 2 and self.global_rank in self.ranks:
            raise OSError("the disk is gone")
        return super().training_step(batch)


def on_both(folder, strategy=DDPStrategy, **options):
    chosen = strategy()
    chosen.cluster_environment = LightningEnvironment()
    return trainer(folder, devices=2, strategy=chosen, **options)


def fail(folder, name, ranks):
    saver = OnExceptionCheckpoint(folder, name)
    with contextlib.suppress(OSError):
        on_both(folder, max_epochs=1, callbacks=[saver]).fit(Failing(ranks), loader(100))


def main(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    os.environ["LOCAL_RANK"] = str(rank)  # tells Lightning that the processes exist already
    torch.distributed.init_process_group(
        "gloo", (folder / "rendezvous").as_uri(), world_size=2, rank=rank
    )
    saver = ModelCheckpoint(folder, "{step}", every_n_train_steps=3, save_top_k=-1)
    fitted = on_both(folder, max_epochs=2, callbacks=[saver])
    # At 25 rows a batch, rank 0 has one validation batch more than rank 1.
    fitted.fit(Replay(), loader(100), loader(size=25, sampler=shard_sampler(range(ROWS))))
    logged = {name: value.item() for name, value in fitted.callback_metrics.items()}

    parallel = on_both(folder, lambda: ModelParallelStrategy(1, 2, False), max_steps=3)
    parallel.fit(Parallel(), loader(100))
    parallel.save_checkpoint(folder / "parallel.ckpt")
    [logged["parallel"]] = parallel.validate(Parallel(), loader(), verbose=False)
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(logged))

    fail(folder, "both", [0, 1])

    # Lightning's own barrier follows the writing, so the ranks end when the file is there.
    def leave_when_written():
        deadline = time.monotonic() + 60
        while not (folder / "alone.ckpt").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        os._exit(0)

    threading.Thread(target=leave_when_written).start()
    with mock.patch("streameval.integrations.lightning._SECONDS_AFTER_EXCEPTION", 0.2):
        fail(folder, "alone", [0])


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
