"""Every metric says what it is called, what it means, what it takes and what it returns."""

import csv
import inspect
import io
import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import streameval as se
from streameval.cli.app import app
from streameval.cli.metric_options import catalogue
from tests.support import ROOT

BUILT_IN = list(catalogue().values())
PUBLIC = [*BUILT_IN, se.WithInterval, se.MeanMetric, se.ConfusionMetric]


def section(cls, heading):
    return re.search(rf"\n{heading}\n-+\n(.*?)(\n\n|$)", inspect.getdoc(cls), re.DOTALL)[1]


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


@pytest.mark.parametrize("cls", PUBLIC)
def test_every_parameter_is_described_once_with_its_default(cls):
    entries = re.findall(r"^(\w+) : (.+)\n    \S", section(cls, "Parameters"), re.MULTILINE)
    parameters = inspect.signature(cls).parameters
    assert sorted(name for name, _ in entries) == sorted(parameters)
    for name, kind in entries:
        default = parameters[name].default
        if default is inspect.Parameter.empty:
            assert not re.search("default|optional", kind)
        else:
            ending = "optional" if default is None else f"default={default!r}".replace("'", '"')
            assert kind.endswith(ending)


@pytest.mark.parametrize("cls", BUILT_IN)
def test_what_is_returned_is_described(cls):
    required = {se.FBeta: [2], se.AdjustedR2: [1], se.ErrorQuantile: [0.9]}
    result = cls(*required.get(cls, [])).result()
    assert section(cls, "Returns").split()[0] == type(result).__name__


def test_a_metrics_own_words_replace_its_bases():
    assert "variance_weighted" in section(se.AdjustedR2, "Parameters")
    assert "variance_weighted" not in section(se.MAE, "Parameters")
    assert "raw_values" in section(se.MAE, "Returns")


def test_a_users_docstring_stays_as_written():
    class Mine(se.F1):
        """Mine alone."""

    assert Mine.__doc__ == "Mine alone."


def test_the_command_describes_inherited_parameters():
    shown = listing("f1")
    assert section(se.F1, "Parameters") in shown
    assert ">>>" not in shown


def test_metrics_work_without_docstrings():
    program = "import streameval as se; print(se.BrierScore()._title)"
    done = subprocess.run(
        [sys.executable, "-OO", "-c", program], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "Brier score"
