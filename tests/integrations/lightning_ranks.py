"""A small Lightning module, and what each rank of a distributed run does with it."""

import os
import pickle
import sys
from pathlib import Path

import lightning as L
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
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


def main(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    os.environ["LOCAL_RANK"] = str(rank)  # tells Lightning that the processes exist already
    torch.distributed.init_process_group(
        "gloo", (folder / "rendezvous").as_uri(), world_size=2, rank=rank
    )
    strategy = DDPStrategy(cluster_environment=LightningEnvironment())
    fitted = trainer(folder, max_epochs=2, devices=2, strategy=strategy)
    # At 25 rows a batch, rank 0 has one validation batch more than rank 1.
    fitted.fit(Replay(), loader(100), loader(size=25, sampler=shard_sampler(range(ROWS))))
    logged = {name: value.item() for name, value in fitted.callback_metrics.items()}
    torch.distributed.destroy_process_group()
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(logged))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
