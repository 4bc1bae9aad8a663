"""One prediction log for the tests of every source, and scikit-learn's answers for it."""

import numpy as np
import pandas as pd
from sklearn import metrics

import streameval as se

COLUMNS = {"y_true": "label", "y_pred": "pred", "y_score": "p", "sample_weight": "w"}
SUITE = se.Suite(f1=se.F1(pos_label="spam"), auc=se.ROCAUC(pos_label="spam"), mcc=se.MCC())


def log(size=600):
    rng = np.random.default_rng(0)
    spam = rng.random(size) < 0.4
    p = 1 / (1 + np.exp(-rng.normal(2.0 * spam - 1)))
    return pd.DataFrame(
        {
            "label": np.where(spam, "spam", "ham"),
            "pred": np.where(p > 0.5, "spam", "ham"),
            "p": p,
            "w": rng.integers(1, 4, size),
            "country": rng.choice(["de", "fr", "NA"], size),
            "tier": rng.integers(0, 3, size),
            "at": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 9000, size), "m"),
        }
    )


def in_one_call(metric, frame, **columns):
    return metric.fresh().update(**{k: frame[v] for k, v in (columns or COLUMNS).items()})


def reference(frame):
    weights = {"sample_weight": frame.w}
    return {
        "f1": metrics.f1_score(frame.label, frame.pred, pos_label="spam", **weights),
        "auc": metrics.roc_auc_score(frame.label == "spam", frame.p, **weights),
        "mcc": metrics.matthews_corrcoef(frame.label, frame.pred, **weights),
    }


RANKING = se.Suite(ndcg=se.NDCG(5), mrr=se.MRR())
LINE_COLUMNS = {"y_true": "rel", "y_score": "s", "query": "search"}


def search_log(n=600):
    """A candidate a line, in no order. Each of search, text and (user, at) tells the query."""
    random = np.random.default_rng(0)
    search = (random.random(n) ** 2 * 80).astype(int)
    columns = {"search": search, "text": [f"q{each}" for each in search], "user": search % 10}
    columns["at"] = np.datetime64("2025-01-01T00:00:00") + search // 10 * np.timedelta64(9, "h")
    columns["country"] = np.array(["fr", "de", "jp"])[search % 3]
    columns |= {"rel": random.integers(0, 3, n), "s": random.integers(0, 16, n) / 16}
    return pd.DataFrame(columns)


def as_queries(log):
    lists = log.groupby("search")[["rel", "s"]].agg(list)
    return {"y_true": lists.rel.tolist(), "y_score": lists.s.tolist()}


COMPARISON = se.Compare(
    se.Suite(auc=se.ROCAUC(pos_label="spam"), by_unit=se.ByUnit(se.LogLoss(pos_label="spam"))),
    models=["old", "new"],
)
COMPARED_COLUMNS = {"y_true": "label", "y_score": {"old": "p", "new": "q"}, "unit": "user"}


def log_of_two_models():
    frame = log()
    return frame.assign(
        q=(frame.p + frame.w / 4) / 2, user=[f"user {at % 97}" for at in frame.index]
    )


def differences(source):
    found = se.evaluate(source, COMPARISON, **COMPARED_COLUMNS)
    return found, found.difference("new", "auc"), found.difference("new", "by_unit")
