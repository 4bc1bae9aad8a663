"""Evaluate on two processes, and get the answer of one."""

import os
import sys
import tempfile
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import distributed
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.torch import all_merge, shard_sampler

RANKS = 2


def evaluate(rank, rendezvous, images, digits):
    distributed.init_process_group("gloo", rendezvous, world_size=RANKS, rank=rank)
    centroids = torch.stack([images[digits == digit].mean(0) for digit in range(10)])

    def model(x):
        return -(x[:, None] - centroids).abs().sum(2)

    dataset = TensorDataset(images, digits)
    scores = se.Suite(f1=se.F1(average="macro"), auc=se.ROCAUC())
    for x, y in DataLoader(dataset, 128, sampler=shard_sampler(dataset)):
        scores.update(y, model(x))
    total = all_merge(scores)  # on every rank

    if rank == 0:
        print(f"rank 0 has {scores.count:,} of {total.count:,} rows: {total.result()}")
        print("equal to one process:", total == scores.fresh().update(digits, model(images)))
    distributed.destroy_process_group()


def main():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    with tempfile.TemporaryDirectory() as folder:
        rendezvous = Path(folder, "rendezvous").as_uri()
        torch.multiprocessing.spawn(evaluate, (rendezvous, images, digits), RANKS)


if __name__ == "__main__":
    main()
