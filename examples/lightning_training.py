"""Let Lightning keep the epoch with the best macro F1, and stop when it no longer improves."""

import tempfile

import lightning as L
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, TensorDataset, random_split

import streameval as se
from streameval.integrations.lightning import EpochMetrics
from streameval.integrations.torch import shard_sampler


class Digits(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Linear(64, 10)
        self.val_metrics = se.Suite(accuracy=se.Accuracy(), f1=se.F1(average="macro"))

    def configure_callbacks(self):
        return EpochMetrics(val=self.val_metrics)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)

    def training_step(self, batch):
        x, y = batch
        return torch.nn.functional.cross_entropy(self.model(x), y)

    def validation_step(self, batch):
        x, y = batch
        self.val_metrics.update(y, self.model(x))


def main():
    torch.manual_seed(0)
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    train, held_out = random_split(TensorDataset(images.float() / 16, digits), [1500, 297])
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="val_f1", mode="max")
        trainer = L.Trainer(
            max_epochs=10,
            devices=1,
            callbacks=[best, EarlyStopping("val_f1", mode="max", patience=2)],
            logger=False,
            enable_progress_bar=False,
        )
        trainer.fit(
            Digits(),
            DataLoader(train, 64, shuffle=True),
            DataLoader(held_out, 64, sampler=shard_sampler(held_out)),
        )
    print(f"best val_f1 {best.best_model_score:.3f} in {trainer.current_epoch} epochs")


if __name__ == "__main__":
    main()
