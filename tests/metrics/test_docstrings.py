"""Every metric says what it is called, what it means, what it takes and what it returns."""

import csv
import io
import json

import pytest
from typer.testing import CliRunner

import streameval as se
from streameval.cli.app import app
from streameval.cli.metric_options import catalogue

BUILT_IN = list(catalogue().values())


def listing(*arguments):
    return CliRunner().invoke(app, ["metrics", *arguments], catch_exceptions=False).stdout


@pytest.mark.parametrize("cls", BUILT_IN)
def test_the_first_line_is_the_name_and_the_meaning(cls):
    assert cls.__doc__.splitlines()[0].lower() == f"{cls._title}: {cls._meaning}.".lower()
    assert len(cls._title) <= 40


def test_names_are_for_people_and_distinct():
    assert (se.AveragePrecision._title, se.ROCAUC._title) == ("Average precision", "ROC-AUC")
    assert se.Accuracy._meaning == "The share of rows whose prediction is the truth"
    assert len({cls._title for cls in BUILT_IN}) == len(BUILT_IN)
    wrapped = se.WithInterval(se.MAE())
    assert (wrapped._title, wrapped._meaning) == ("Mean absolute error", se.MAE._meaning)


def test_a_users_metric_is_named_after_its_class():
    class LateETAShare(se.MeanMetric):
        """Rows that are late: y > ŷ, e.g. by
        a minute. More follows."""

        title: str = "mine"
        meaning: int = 42

        def term(self, y_true, y_pred):
            return y_true > y_pred

    class WeeklyF1(se.F1):
        pass

    late = LateETAShare()
    assert late._title == "Late ETA share"
    assert late._meaning == "Rows that are late: y > ŷ, e.g. by a minute"
    assert (late.title, late.meaning) == ("mine", 42)
    assert (WeeklyF1._title, WeeklyF1._meaning) == ("Weekly F1", "")


def test_the_listing_ends_each_metric_with_its_name():
    assert list(csv.reader(io.StringIO(listing("mae", "--format", "csv")))) == [
        ["metric", "better", "description", "name"],
        ["mae", "lower", se.MAE._meaning, "Mean absolute error"],
    ]
    found = json.loads(listing("--format", "json"))["rocauc"]
    assert list(found) == ["description", "higher_is_better", "parameters", "name"]
    assert (found["name"], found["description"]) == ("ROC-AUC", se.ROCAUC._meaning)
