"""`WorstRows` against a sort of the whole table."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import streameval as se


@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("kind", [int, str])
def test_ties_go_by_id_in_any_split(k, kind, tmp_path):
    random = np.random.default_rng(0)
    log = pd.DataFrame(random.integers(0, 5, (300, 2)), columns=["y", "p"])
    log = log.assign(id=[n if kind is int else f"r{n}" for n in random.permutation(300)])
    log = log.assign(loss=abs(log.y - log.p))
    ranked = log.sort_values(["loss", "id"], ascending=[False, True])[["id", "loss", "y", "p"]]
    shards = (se.WorstRows(k).update(part.y, part.p, id=part.id) for _, part in log.groupby("p"))
    log.to_csv(tmp_path / "log.csv")
    of_file = se.evaluate(tmp_path / "log.csv", se.WorstRows(k), y_true="y", y_pred="p", id="id")
    assert se.merge(shards).to_bytes() == of_file.to_bytes()
    assert of_file.result() == list(ranked.itertuples(index=False, name=None))[:k]


def test_log_loss_shows_what_the_truth_was_given():
    truth, scores = ["cat", "dog", "eel"], [[0.5, 0.3, 0.2], [0.7, 0.1, 0.2], [0.1, 0.1, 0.8]]
    worst = se.WorstRows(1, loss="log", classes=truth).update(truth, scores, id=[7, 8, 9])
    loss = log_loss(truth[1:2], scores[1:2], labels=truth)
    assert worst.result() == [(8, pytest.approx(loss), "dog", pytest.approx(0.1))]
    assert "dog" in worst._repr_html_()
    assert "dog" in str(worst.result())
    assert "probability of the truth" in str(worst.result())
    assert worst.result()[0].p_true == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("ids", "lowest"),
    [
        ([9, 2, 2, 2, 10, 7] * 9, [2, 7]),
        (["b", None, "B", "a", "c", "B"] * 9, ["B", "a"]),
        ([(2, "a"), (1, None), (1, "z"), (2, "b"), (3, "a"), (1, "z")] * 9, [(1, "z"), (1, None)]),
    ],
)
def test_a_flood_of_ties_keeps_the_lowest_ids(ids, lowest):
    worst = se.WorstRows(2).update(np.ones(54), np.zeros(54), id=ids)
    assert [row.id for row in worst.result()] == lowest


def test_repeats_count_once_and_weightless_rows_not_at_all():
    worst = se.WorstRows(2).update(
        [9, 5, 5, 5, 1], [0] * 5, id=[*"abbbc"], sample_weight=[0, 1, 1, 1, 1]
    )
    assert [row.id for row in worst.result()] == ["b", "c"]


def test_several_outputs_and_ids_of_several_columns_are_saved():
    ids = {"shop": ["a", None], "day": [dt.date(2025, 1, 2)] * 2}
    worst = se.WorstRows(1, loss="squared").update([[0, 0], [1, 3]], [[1, 1], [0, 0]], id=ids)
    expected = [((None, "2025-01-02"), 5, (1, 3), (0, 0))]
    assert worst.result() == se.from_bytes(worst.to_bytes()).result() == expected


def test_refusals():
    with pytest.raises(se.InputError, match="id= is required, for WorstRows"):
        se.WorstRows().update([1], [2])
    with pytest.raises(se.InputError, match="nothing here reads id="):
        se.MAE().update([1], [2], id=[3])
    with pytest.raises(se.InputError, match='need loss="log"'):
        se.WorstRows(pos_label="spam")
    with pytest.raises(se.InputError, match="k must"):
        se.WorstRows(0)
