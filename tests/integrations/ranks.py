"""What each process of a Gloo group does. The tests look at what the ranks saw."""

import datetime as dt
import os
import pickle
import sys
from pathlib import Path
from unittest import mock

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import streameval as se
from streameval.integrations.torch import all_merge, restore, shard_sampler

ROWS = 101


def data():
    """The class 3 comes once, so only one rank meets it."""
    generator = torch.Generator().manual_seed(0)
    truth = torch.randint(3, (ROWS,), generator=generator)
    logits = torch.randn(ROWS, 4, generator=generator)
    logits[:, 3] = -9
    truth[-1] = 3
    return truth, logits


def suite():
    return se.Suite(f1=se.F1(average="macro"), auc=se.ROCAUC())


def compared(rows):
    truth, logits = (each[rows] for each in data())
    duel = se.Compare(se.LogLoss(from_logits=True), ["old", "new"])
    return duel.update(truth, {"old": logits, "new": logits / 2})


def evaluated(sampler):
    metric = suite()
    for truth, logits in DataLoader(TensorDataset(*data()), 10, sampler=sampler):
        metric.update(truth, logits)
    return metric


def outcome(call):
    try:
        return call()
    except se.StreamEvalError as error:
        return error


def scenes(rank, folder, early_sampler):
    truth, logits = data()
    local = evaluated(early_sampler)
    yield "sampled", list(early_sampler)
    yield "merged", all_merge(local)
    yield "merged again", torch.inference_mode()(all_merge)(local)
    yield "local", local
    yield "padded", all_merge(evaluated(DistributedSampler(range(ROWS), shuffle=False)))
    yield "empty rank", all_merge(suite().update(truth, logits) if rank else suite())
    yield "compared", all_merge(compared(slice(rank, None, 2)))
    yield "all empty", all_merge(suite())

    yield "thresholds", outcome(lambda: all_merge(se.Accuracy(threshold=(0.3, 0.7)[rank])))
    yield "kinds", outcome(lambda: all_merge((se.MAE(), se.F1())[rank]))
    yield "labels", outcome(lambda: all_merge(se.F1().update(*[("a", "a"), (1, 1)][rank])))
    yield "no accumulator", outcome(lambda: all_merge((se.MAE(), None)[rank]))
    yield "rolling", outcome(lambda: all_merge(se.Rolling(se.MAE(), size=3)))

    with mock.patch("streameval.feeding.store.is_on_gpu", torch.is_tensor):
        staged = suite().update(truth, logits).update(truth, logits * (torch.nan if rank else 1))
    yield "bad batch", outcome(lambda: all_merge(staged))
    yield "after the bad batch", all_merge(staged).count

    alone = distributed.new_group([1])
    yield "subgroup", outcome(lambda: all_merge(local, alone))

    state = all_merge(suite().update(truth[rank:60:2], logits[rank:60:2])).state_dict()
    if rank == 0:
        torch.save(state, folder / "checkpoint.pt")
    distributed.barrier()
    resumed = restore(local.copy(), torch.load(folder / "checkpoint.pt"))
    yield "restored", resumed.count
    yield "resumed", all_merge(resumed.update(truth[60 + rank :: 2], logits[60 + rank :: 2]))


def tensor_parallel_scenes():
    truth, logits = data()
    mesh = init_device_mesh("cpu", (1, 2), mesh_dim_names=("data", "tensor"))
    sharded = distribute_tensor(logits, mesh["tensor"], [Shard(1)])
    for place, is_staged in ("host", lambda _: False), ("staged", torch.is_tensor):
        with mock.patch("streameval.feeding.store.is_on_gpu", is_staged):
            metric = suite().update(truth, sharded.full_tensor())
            yield f"{place} DTensor", outcome(lambda metric=metric: metric.update(truth, sharded))
            # As a layer returns it: a tensor whose collective may not have finished.
            metric.update(
                truth, sharded.redistribute(None, [Replicate()], async_op=True).to_local()
            )
        yield f"{place} tensor parallel", all_merge(metric, mesh.get_group("data"))


def main(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    early_sampler = shard_sampler(range(ROWS))
    distributed.init_process_group(
        "gloo", (folder / "rendezvous").as_uri(), dt.timedelta(minutes=3), world_size=2, rank=rank
    )
    seen = dict(scenes(rank, folder, early_sampler)) | dict(tensor_parallel_scenes())
    distributed.destroy_process_group()
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(seen))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
