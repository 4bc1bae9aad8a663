"""The cost of an update in a training loop, with our checks on and those of torchmetrics off.

Each contestant takes an epoch of batches from empty and returns its result, so flushes count.
"""

import math

import torch
import torchmetrics
from torcheval import metrics as torcheval
from torchmetrics import classification

import streameval as se
from benchmarks.harness import faster, race, within

OFF = {"validate_args": False}


def batches(count, shape, classes, device="cpu", dtype=torch.float32):
    """Logits with the classes on axis 1, from a model that is right about two times in three."""
    made = []
    for _ in range(count):
        truth = torch.randint(classes, shape, device=device)
        logits = torch.randn(shape[0], classes, *shape[1:], device=device)
        made.append(
            (truth, logits.scatter_(1, truth.unsqueeze(1), boost(truth, classes)).to(dtype))
        )
    return made


def boost(truth, classes):
    return torch.randn(truth.shape, device=truth.device).unsqueeze(1) + math.log(classes) ** 0.7


def ours(metric, epoch):
    def run():
        metric.reset()
        for truth, prediction in epoch:
            metric.update(truth, prediction)
        return metric.result()

    return run


def theirs(metric, epoch):
    def run():
        metric.reset()
        for truth, prediction in epoch:
            metric.update(prediction, truth)
        result = metric.compute()
        return {k: v.item() for k, v in result.items()} if type(result) is dict else result.item()

    return run


def per_update(epoch, mine, *peers):
    """Check that the answers agree, to the peers' float32, and time an update of each."""
    for peer in peers:
        torch.testing.assert_close(mine(), peer(), rtol=0, atol=1e-4)
    return [seconds / len(epoch) for seconds in race(mine, *peers, seconds=4)]


def labels_on_the_cpu():
    epoch = [(truth, logits.argmax(1)) for truth, logits in batches(1000, (256,), 10)]
    mine, first, second = per_update(
        epoch,
        ours(se.F1(average="macro"), epoch),
        theirs(torcheval.MulticlassF1Score(num_classes=10, average="macro"), epoch),
        theirs(classification.MulticlassF1Score(10, **OFF), epoch),
    )
    faster("CPU, 256 labels, macro F1", mine, "torcheval", first, 5)
    faster("CPU, 256 labels, macro F1", mine, "torchmetrics", second, 10)


def logits_on_the_cpu():
    epoch = batches(20, (256,), 1000) * 10
    suite = se.Suite(accuracy=se.Accuracy(), f1=se.F1(average="macro"), top5=se.TopKAccuracy(k=5))
    collection = torchmetrics.MetricCollection(
        {
            "accuracy": classification.MulticlassAccuracy(1000, average="micro", **OFF),
            "f1": classification.MulticlassF1Score(1000, **OFF),
            "top5": classification.MulticlassAccuracy(1000, top_k=5, average="micro", **OFF),
        }
    )
    mine, peer = per_update(epoch, ours(suite, epoch), theirs(collection, epoch))
    faster("CPU, 256 × 1,000 logits, accuracy, macro F1 and top-5", mine, "torchmetrics", peer, 3)


def logits_on_the_gpu(device="cuda", repeats=100):
    epoch = batches(20, (256,), 1000, device, torch.bfloat16) * repeats
    peer = classification.MulticlassF1Score(1000, **OFF).to(device)
    mine, peer = per_update(epoch, ours(se.F1(average="macro"), epoch), theirs(peer, epoch))
    faster("GPU, 256 × 1,000 bfloat16 logits, macro F1", mine, "torchmetrics", peer, 3)


def scores_on_the_gpu(device="cuda", repeats=100):
    pairs = batches(20, (4096,), 2, device)
    epoch = [(truth, logits.softmax(1)[:, 1].contiguous()) for truth, logits in pairs] * repeats
    peer = classification.BinaryAUROC(**OFF).to(device)
    mine, peer = per_update(epoch, ours(se.ROCAUC(), epoch), theirs(peer, epoch))
    faster("GPU, 4,096 scores, ROC-AUC", mine, "torchmetrics", peer, 3)


def pixels_on_the_gpu(device="cuda", shape=(8, 512, 1024)):
    epoch = batches(2, shape, 19, device) * 25
    mine = ours(se.Jaccard(average="macro", class_axis=1, ignore_label=255), epoch)
    peer = classification.MulticlassJaccardIndex(19, ignore_index=255, **OFF).to(device)

    def argmax_alone():
        for _, logits in epoch:
            best = logits.argmax(1)
        return best[0, 0, 0].item()

    work = "GPU, 8 × 19 × 512 × 1,024 logits, IoU"
    [floor] = race(argmax_alone)
    mine, peer = per_update(epoch, mine, theirs(peer, epoch))
    faster(work, mine, "torchmetrics", peer, 1)
    within(work, mine, "the argmax alone", floor / len(epoch), 2)


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    labels_on_the_cpu()
    logits_on_the_cpu()
    if not torch.cuda.is_available():
        print("| GPU targets | | | not measured | there is no GPU |")
        return
    logits_on_the_gpu()
    scores_on_the_gpu()
    pixels_on_the_gpu()


if __name__ == "__main__":
    main()
