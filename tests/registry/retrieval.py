import itertools
from functools import partial

import numpy as np
from scipy import special
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows
from tests.registry.sums import class_logits

PADDING = 99


def queries(random, n):
    """Scores with few values tie often. The first query has something relevant."""
    relevance = random.integers(0, 4, (n, 5)) * (random.random((n, 5)) < 0.4)
    relevance[0, 0] = 1
    return {"y_true": relevance, "y_pred": random.integers(0, 4, (n, 5)) / 4}


def padded_queries(random, n):
    found = queries(random, n)
    padding = random.random((n, 5)) < 0.3
    padding[:, 0] = False
    return {**found, "y_true": np.where(padding, PADDING, found["y_true"])}


def reciprocal_rank(ranked, k):
    return next((1 / rank for rank, grade in enumerate(ranked[:k], 1) if grade), 0.0)


def average_precision(ranked, k):
    ranks = [rank for rank, grade in enumerate(ranked[:k], 1) if grade]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / (sum(map(bool, ranked)) or 1)


def precision(ranked, k):
    return sum(map(bool, ranked[:k])) / k


def recall(ranked, k):
    return sum(map(bool, ranked[:k])) / (sum(map(bool, ranked)) or 1)


def ndcg(ranked, k):
    def dcg(grades):
        return sum(grade / np.log2(rank + 1) for rank, grade in enumerate(grades[:k], 1))

    return dcg(ranked) / (dcg(sorted(ranked, reverse=True)) or 1)


def over_all_orders(measure, k, relevance, scores):
    """Rank one query in every way that its ties allow."""
    pairs = sorted(
        ((-s, grade) for s, grade in zip(scores, relevance, strict=True) if grade != PADDING)
    )
    ties = [[grade for _, grade in run] for _, run in itertools.groupby(pairs, lambda p: p[0])]
    orders = itertools.product(*map(itertools.permutations, ties))
    return np.mean([measure(list(itertools.chain(*order)), k) for order in orders])


def by_definition(measure, k=None, skips=False):
    def reference(relevance, scores, sample_weight):
        each = [over_all_orders(measure, k, *row) for row in zip(relevance, scores, strict=True)]
        weight = np.ones(len(each)) if sample_weight is None else sample_weight
        return np.average(each, weights=weight * ((relevance > 0).any(axis=1) | (not skips)))

    return reference


def perplexity(y, probabilities, sample_weight):
    return np.exp(metrics.log_loss(y, probabilities, sample_weight=sample_weight))


CASES = [
    Case(se.NDCG(), queries, metrics.ndcg_score),
    Case(se.NDCG(k=3), queries, partial(metrics.ndcg_score, k=3)),
    Case(
        se.NDCG(k=2, gain="exponential"),
        queries,
        lambda y, s, **w: metrics.ndcg_score(2**y - 1, s, k=2, **w),
    ),
    Case(se.MRR(), queries, by_definition(reciprocal_rank)),
    Case(se.MeanAveragePrecision(k=3), queries, by_definition(average_precision, 3)),
    Case(se.PrecisionAtK(2), queries, by_definition(precision, 2)),
    Case(se.RecallAtK(2, if_none_relevant="skip"), queries, by_definition(recall, 2, skips=True)),
    Case(se.NDCG(k=3, ignore_label=PADDING), padded_queries, by_definition(ndcg, 3)),
    Case(se.Rolling(se.MRR(ignore_label=PADDING), 9), padded_queries),
    Case(se.Perplexity(), rows.class_probabilities, perplexity),
    Case(
        se.Perplexity(from_logits=True),
        class_logits,
        lambda y, z, **w: perplexity(y, special.softmax(z, 1), **w),
    ),
]
