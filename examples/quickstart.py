"""Evaluate a model while it learns, then again from shards, and get the same answer."""

from river import datasets, linear_model, preprocessing

import streameval as se

model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
live = se.Suite(
    accuracy=se.Accuracy(threshold=0.5),
    f1=se.F1(threshold=0.5),
    auc=se.ROCAUC(),
    matrix=se.ConfusionMatrix(threshold=0.5),
)

# Each web page is scored before the model learns from it.
labels, scores = [], []
for features, is_phishing in datasets.Phishing():
    score = model.predict_proba_one(features)[True]
    model.learn_one(features, is_phishing)
    live.update(is_phishing, score)
    labels.append(is_phishing)
    scores.append(score)
    if live.count % 250 == 0:
        so_far = live.result()
        print(f"after {live.count:>5,} pages: F1 {so_far['f1']:.4f}, AUC {so_far['auc']:.4f}")

# The same predictions, dealt out to seven workers that each send back bytes.
sent = [live.fresh().update(labels[worker::7], scores[worker::7]).to_bytes() for worker in range(7)]
merged = se.merge(se.from_bytes(data) for data in sent)

print(f"\n{'':10}{'row by row':>22}{'seven shards':>22}")
for name in ("accuracy", "f1", "auc"):
    print(f"{name:10}{live[name].result()!r:>22}{merged[name].result()!r:>22}")
print(f"\n{merged['matrix'].result()}\n")
print("Identical:", merged == live and merged.result() == live.result())
