import copy
import math
import pickle

import pytest
from sklearn import metrics as sk

import streameval as se
from tests.support import assert_close, require

require("river")

from river import (  # noqa: E402
    anomaly,
    bandit,
    cluster,
    datasets,
    evaluate,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    optim,
    preprocessing,
    utils,
)

from streameval.integrations.river import as_river  # noqa: E402


def regressor(rate=0.01):
    return preprocessing.StandardScaler() | linear_model.LinearRegression(optim.SGD(rate))


def classifier(rate=0.01):
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(rate))


TASKS = {
    "regression": (list(datasets.TrumpApproval().take(300)), regressor),
    "binary": (list(datasets.Phishing().take(300)), classifier),
    "multiclass": (list(datasets.ImageSegments().take(150)), naive_bayes.GaussianNB),
}


def score(task, metric, **options):
    rows, model = TASKS[task]
    return evaluate.progressive_val_score(rows, model(), metric, **options)


def probabilities(task):
    rows, make = TASKS[task]
    model, seen = make(), []
    for x, y in rows:
        if predicted := model.predict_proba_one(x):
            seen.append((y, predicted))
        model.learn_one(x, y)
    return zip(*seen, strict=True)


@pytest.mark.parametrize("delay", [None, 20])
@pytest.mark.parametrize(
    ("task", "ours", "theirs"),
    [
        ("regression", se.MAE(), metrics.MAE()),
        ("regression", se.RMSE(), metrics.RMSE()),
        ("regression", se.R2(), metrics.R2()),
        ("binary", se.Accuracy(), metrics.Accuracy()),
        ("binary", se.F1(), metrics.F1()),
        ("binary", se.MCC(), metrics.MCC()),
        ("binary", se.LogLoss(), metrics.LogLoss()),
        ("multiclass", se.Accuracy(), metrics.Accuracy()),
        ("multiclass", se.F1(average="macro"), metrics.MacroF1()),
    ],
)
def test_values_equal_rivers(task, ours, theirs, delay):
    got = score(task, as_river(ours.fresh()), delay=delay)
    assert isinstance(got, metrics.base.Metric)
    assert got.bigger_is_better == theirs.bigger_is_better
    assert_close(got.get(), score(task, theirs.clone(), delay=delay).get())


def test_a_suite_takes_labels_and_scores_from_the_probabilities():
    suite = se.Suite(f1=se.F1(), auc=se.ROCAUC())
    truth, predicted = probabilities("binary")
    expected = {
        "f1": score("binary", metrics.F1()).get(),
        "auc": sk.roc_auc_score(truth, [row[True] for row in predicted]),
    }
    assert_close(score("binary", as_river(suite)).get(), expected)
    assert_close(suite.result(), expected)


def test_multiclass_probabilities_that_name_only_the_classes_met_so_far():
    truth, predicted = probabilities("multiclass")
    classes = sorted(set(truth))
    table = [[row.get(label, 0.0) for label in classes] for row in predicted]
    suite = se.Suite(loss=se.LogLoss(), auc=se.ROCAUC(classes=classes), accuracy=se.Accuracy())
    expected = {
        "loss": sk.log_loss(truth, table),
        "auc": sk.roc_auc_score(truth, table, multi_class="ovr"),
        "accuracy": score("multiclass", metrics.Accuracy()).get(),
    }
    assert_close(score("multiclass", as_river(suite)).get(), expected)


@pytest.mark.parametrize("name", ["MAPE", "SMAPE"])
def test_rivers_percentages_are_fractions_here(name):
    fraction = score("regression", as_river(getattr(se, name)())).get()
    assert_close(100 * fraction, score("regression", getattr(metrics, name)()).get())


def test_rolling_equals_rivers_window():
    theirs = utils.Rolling(metrics.MAE, window_size=50)
    got = score("regression", as_river(se.Rolling(se.MAE(), size=50)))
    assert_close(got.get(), score("regression", theirs).get(), 1e-9)
    assert not got.bigger_is_better


def test_steps_are_reported_under_the_metrics_names():
    rows, model = TASKS["binary"]
    both = as_river(se.Accuracy()) + as_river(se.F1()) + metrics.Recall()
    steps = evaluate.iter_progressive_val_score(rows, model(), both, step=100)
    assert [(s["Accuracy"].accumulator.count, s["F1"].accumulator.count) for s in steps] == [
        (100, 100),
        (200, 200),
        (300, 300),
    ]


SELECTORS = {
    "halving regressor": lambda m: model_selection.SuccessiveHalvingRegressor(
        [regressor(rate) for rate in (0.0001, 0.01, 0.03)], m, budget=400
    ),
    "greedy regressor": lambda m: model_selection.GreedyRegressor(
        [regressor(rate) for rate in (0.0001, 0.01, 0.03)], m
    ),
    "bandit regressor": lambda m: model_selection.BanditRegressor(
        [regressor(0.0001), regressor()], m, bandit.EpsilonGreedy(0.2, burn_in=20, seed=1)
    ),
    "halving classifier": lambda m: model_selection.SuccessiveHalvingClassifier(
        [classifier(rate) for rate in (0.0, 0.01, 0.5)], m, budget=400
    ),
    "bandit classifier": lambda m: model_selection.BanditClassifier(
        [classifier(0.0), classifier()], m, bandit.EpsilonGreedy(0.2, burn_in=20, seed=1)
    ),
}


@pytest.mark.parametrize("in_suite", [False, True])
@pytest.mark.parametrize("name", SELECTORS)
def test_model_selection_chooses_as_with_rivers_metric(name, in_suite):
    task, ours, theirs = "binary", se.Accuracy(), metrics.Accuracy()
    if name.endswith("regressor"):
        task, ours, theirs = "regression", se.MAE(), metrics.MAE()
    adapted = as_river(se.Suite(main=ours), key="main") if in_suite else as_river(ours)
    rows = TASKS[task][0][:150]
    found = [
        evaluate.progressive_val_score(rows, SELECTORS[name](metric).clone(), theirs.clone()).get()
        for metric in (adapted, theirs)
    ]
    assert found[0] == found[1]


def test_a_burn_in_lets_ucb_rank_models_that_start_without_a_prediction():
    models, policy = (
        [naive_bayes.GaussianNB(), classifier(0.0)],
        bandit.UCB(0.1, burn_in=20, seed=1),
    )
    search = model_selection.BanditClassifier(models, as_river(se.ROCAUC()), policy)
    for x, y in TASKS["binary"][0]:
        search.learn_one(x, y)
    assert search.best_model is models[0]


def test_no_prediction_is_no_row_and_nan_ranks_last():
    empty, filled = as_river(se.ROCAUC()), as_river(se.ROCAUC())
    empty.update(y_true=True, y_pred={})
    empty.update(True, None)
    filled.update(True, {False: 0.9, True: 0.1})
    filled.update(False, {False: 0.2, True: 0.8})
    assert empty.accumulator.count == 0
    assert math.isnan(empty.get())
    assert filled.is_better_than(empty)
    assert not empty.is_better_than(filled)
    assert not empty.is_better_than(empty)


def test_weights_clones_and_copies():
    metric = as_river(se.Suite(mae=se.MAE(), mse=se.MSE()), key="mae")
    metric.update(0.0, 1.0, w=3.0)
    metric.update(0.0, 5.0)
    assert metric.get() == 2.0
    assert str(metric) == "mae: 2, mse: 7"
    assert metric.clone().accumulator.count == 0
    twins = copy.deepcopy(metric), pickle.loads(pickle.dumps(metric)), metric.clone(None, True)
    metric.update(0.0, 100.0)
    assert [twin.get() for twin in twins] == [2.0] * 3


def test_models_that_suit():
    models = [regressor(), classifier(), cluster.KMeans(), anomaly.HalfSpaceTrees()]

    def suits(metric):
        return [as_river(metric).works_with(model) for model in models]

    assert suits(se.MAE()) == [True, False, False, False]
    assert suits(se.AdjustedRandIndex()) == [False, True, True, False]
    assert suits(se.ROCAUC()) == [False, True, False, True]
    assert suits(se.Suite([se.ROCAUC(), se.F1()])) == [False, True, False, False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: as_river(se.MAE), "takes an accumulator"),
        (lambda: as_river(se.GroupBy(se.MAE())), "does not suit GroupBy"),
        (lambda: as_river(se.Suite([se.MAE(), se.F1()])), "does not suit Suite"),
        (lambda: as_river(se.Suite([se.MAE()]), key="mse"), r"members \['mae'\]"),
        (lambda: as_river(se.Suite([se.MAE()])).bigger_is_better, "key="),
        (lambda: as_river(se.MAE()).revert(1.0, 1.0), "Rolling"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(se.StreamEvalError, match=message):
        call()
