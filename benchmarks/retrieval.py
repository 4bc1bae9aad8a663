"""NDCG@10 beside scikit-learn and torchmetrics, and a log with a candidate a line."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se
from benchmarks.files import in_a_new_process, peak_so_far
from benchmarks.harness import duration, faster, race, report, spread

QUERIES, CANDIDATES, K = 100_000, 100, 10
LOG_SHARDS, SHARD_LINES = 20, 2_000_000
PEERS = {"scikit-learn": 10, "torchmetrics": 20, "scikit-learn with ignore_ties": None}


def once(work):
    """The peers take seconds, so one run tells."""
    start = time.process_time()
    return work(), time.process_time() - start


def timed(relevance, scores, ours=None, **options):
    """Return our time, and those of the PEERS."""
    import torch
    from sklearn.metrics import ndcg_score
    from torchmetrics.retrieval import RetrievalNormalizedDCG

    torch.set_num_threads(1)
    metric, rows = se.NDCG(K, **options), ours or (relevance, scores)
    (own,) = race(lambda: metric.score(*rows), seconds=0.5, clock=time.process_time)
    exact, sklearn = once(lambda: ndcg_score(relevance, scores, k=K))
    _, tieless = once(lambda: ndcg_score(relevance, scores, k=K, ignore_ties=True))
    tensors = [torch.from_numpy(each.ravel()) for each in (scores, relevance)]
    tensors.append(torch.arange(len(scores)).repeat_interleave(CANDIDATES))
    peer = RetrievalNormalizedDCG(top_k=K)
    rough, torchmetrics = once(lambda: peer.update(*tensors) or peer.compute())
    assert abs(metric.score(*rows) - exact) < 1e-9
    assert abs(rough - exact) < 1e-3
    return own, sklearn, torchmetrics, tieless


def graded(random, queries, relevant_share):
    shape = queries, CANDIDATES
    relevance = random.integers(1, 5, shape) * (random.random(shape) < relevant_share)
    return relevance, random.normal(relevance / 4)


def other_shapes(random, queries):
    yield "all relevant", timed(*graded(random, queries, 1))
    yield "1% relevant", timed(*graded(random, queries, 0.01))
    relevance, scores = graded(random, queries, 0.8)
    yield "rising scores", timed(np.sort(relevance), np.sort(scores))
    yield "tied scores", timed(relevance, scores.round())
    yield "float32", timed(relevance, scores.astype(np.float32))
    kept = np.arange(CANDIDATES) < random.integers(20, CANDIDATES + 1, (queries, 1))
    filled = relevance * kept, np.where(kept, scores, -99 - np.arange(CANDIDATES))
    yield "padded", timed(*filled, ours=(np.where(kept, relevance, -1), scores), ignore_label=-1)
    offsets = np.append(0, kept.sum(axis=1).cumsum())
    lists = [pa.ListArray.from_arrays(offsets, each[kept]) for each in (relevance, scores)]
    yield "Arrow lists", timed(*filled, ours=lists)


def evaluate_log(paths):
    columns = {"y_true": "rel", "y_score": "s", "query": "id"}
    total, seconds = once(lambda: se.evaluate(paths, se.NDCG(K), **columns, workers=2))
    return total.count, seconds, peak_so_far()


def shuffled_log(random):
    queries = LOG_SHARDS * SHARD_LINES // CANDIDATES
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{shard}.parquet") for shard in range(LOG_SHARDS)]
        for path in paths:
            relevance, scores = graded(random, SHARD_LINES // CANDIDATES, 0.2)
            ids = random.integers(0, queries, SHARD_LINES)
            pq.write_table(
                pa.table({"id": ids, "rel": relevance.ravel(), "s": scores.ravel()}), path
            )
        for some in (paths[: LOG_SHARDS // 2], paths):
            count, seconds, peak = in_a_new_process(evaluate_log, some)
            assert count == queries
            work = f"NDCG@{K} of {len(some) * SHARD_LINES:,} shuffled lines: peak memory"
            report(work, peak, "<=", None, " MB", f"{duration(seconds)} of CPU")


def at_full_size(random):
    ours, *theirs = timed(*graded(random, QUERIES, 0.2))
    for (peer, target), seconds in zip(PEERS.items(), theirs, strict=True):
        faster(f"NDCG@{K} of {QUERIES:,} queries of {CANDIDATES}", ours, peer, seconds, target)


def in_other_shapes(random):
    times = dict(other_shapes(random, QUERIES // 10))
    for place, (peer, target) in enumerate(PEERS.items(), 1):
        ratios = {name: each[place] / each[0] for name, each in times.items()}
        spread(f"NDCG@{K} of other shapes: speed over {peer}", ratios, target, target, ">=")


def main():
    for part in (at_full_size, in_other_shapes, shuffled_log):
        part(np.random.default_rng(0))


if __name__ == "__main__":
    main()
