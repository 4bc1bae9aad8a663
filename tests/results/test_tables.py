"""The HTML that notebooks show."""

import math
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import streameval as se
from streameval.results.text import bounds_text, interval_text, label_text, number_text
from tests.registry import all_cases
from tests.support import ROOT

MARKUP = "<script>alert('$x$ & y')</script>"


class Parsed(HTMLParser):
    """The tags, the text and the tables' cells of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.tables, self._row = set(), "", [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self._row = []
        elif tag in ("th", "td"):
            self._row.append("")
        elif tag == "br":
            self._row[-1] += "|"

    def handle_endtag(self, tag):
        if tag == "tr":
            self.tables[-1].append(self._row)
            self._row = None

    def handle_data(self, data):
        self.text += data
        if self._row:
            self._row[-1] += data


def html_table(value):
    return value._repr_html_()


def tables(value):
    return Parsed(html_table(value)).tables


def test_a_suite_has_a_row_for_each_number():
    suite = se.Suite(mae=se.MAE(), each=se.MSE(multioutput="raw_values"))
    assert tables(suite.update([[1, 2], [3, 4]], [[1, 4], [4, 4]])) == [
        [
            ["metric", "value"],
            ["mae", "0.7500"],
            ["each [0]", "0.5000"],
            ["each [1]", "2.000"],
        ]
    ]


def test_a_matrix_shows_alike_as_a_metric_and_as_a_result():
    matrix = se.ConfusionMatrix().update(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    expected = [[["true \\ predicted", "cat", "dog"], ["cat", "1", "1"], ["dog", "0", "1"]]]
    assert tables(matrix) == tables(matrix.result()) == expected


def test_a_classification_report_has_the_cells_that_it_prints():
    report = se.ClassificationReport().update([0, 1, 1, 1], [0, 0, 1, 1]).result()
    shown = [" ".join(row).split() for row in tables(report)[0][1:]]
    assert shown == [line.split() for line in str(report).splitlines()[1:] if line]


def test_groups_keep_their_order_and_name_the_missing_key():
    grouped = se.GroupBy(se.Suite(mae=se.MAE(), mse=se.MSE()))
    grouped.update([0, 0, 0, 0], [1, 3, 2, 5], group=["fr", "fr", None, "de"])
    assert tables(grouped) == [
        [
            ["group", "rows", "mae", "mse"],
            ["de", "1", "5.000", "25.00"],
            ["fr", "2", "2.000", "5.000"],
            ["(missing)", "1", "2.000", "4.000"],
        ]
    ]


def test_windows_show_by_their_start():
    hourly = se.Windowed(se.MAE(), "1h").update([1, 5], [0, 0], time=[10, 3700])
    assert tables(hourly)[0][1:] == [
        ["1970-01-01 00:00", "1", "1.000"],
        ["1970-01-01 01:00", "1", "5.000"],
    ]


def test_rolling_shows_its_last_rows_alone():
    recent = se.GroupBy(se.Rolling(se.MAE(), 2)).update([9, 1, 3], [0, 0, 0], group="a")
    assert tables(recent)[0][1] == ["a", "2", "2.000"]


def test_long_tables_are_cut_and_say_so():
    labels = list(range(500))
    grouped = Parsed(html_table(se.GroupBy(se.MAE()).update(labels, labels, group=labels)))
    assert len(grouped.tables[0]) == 61
    assert "first 60 of 500 groups" in grouped.text


def test_a_wide_matrix_lists_its_largest_confusions():
    matrix = se.ConfusionMatrix().update(range(500), range(500)).update([7, 400, 400], [8, 3, 3])
    assert tables(matrix)[0][1:] == [["400", "3", "2"], ["7", "8", "1"]]


def test_members_that_hold_different_rows_say_how_many():
    suite = se.Suite(all=se.MAE(), last=se.Rolling(se.MAE(), 1)).update([1, 3], [0, 0])
    assert tables(suite)[0][1:] == [["all", "2.000", "2"], ["last", "3.000", "1"]]


def test_labels_names_and_keys_stay_text():
    members = {
        MARKUP: se.F1(average=None, labels=[MARKUP]),
        "matrix": se.ConfusionMatrix(),
        "report": se.ClassificationReport(),
        "by": se.GroupBy(se.Accuracy()),
    }
    parsed = Parsed(html_table(se.Suite(members).update(MARKUP, MARKUP, group=MARKUP)))
    assert "script" not in parsed.tags
    assert [MARKUP in table[1][0] for table in parsed.tables] == [True] * 4


def test_refusals_and_warnings_become_notes():
    suite = se.Suite(f1=se.F1(), precision=se.Precision(average="macro"))
    parsed = Parsed(html_table(suite.update([0, 1, 2], [0, 1, 1])))
    assert parsed.tables[0][1][:2] == ["f1", "undefined"]
    assert "needs at most two labels" in parsed.text
    assert "Precision is undefined" in parsed.text


def test_tables_need_no_extra():
    program = """if True:
        import sys
        sys.modules.update(jinja2=None, matplotlib=None, markupsafe=None)
        import streameval as se
        assert "<table>" in se.MAE()._repr_html_()
    """
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.5, "0.5000"),
        (1.0, "1.000"),
        (0.999996, "0.999996"),
        (-0.0, "0"),
        (999.96, "1,000"),
        (-1234567.8, "-1,234,568"),
        (1.5e-9, "1.500e-09"),
        (math.nan, "undefined"),
        (-math.inf, "-inf"),
    ],
)
def test_numbers(value, text):
    assert number_text(value) == text


def test_bounds_are_rounded_outward():
    assert bounds_text(0.91234561, 0.91234589) == "0.91234561 to 0.91234589"
    assert bounds_text(0.71239, 0.75431) == "0.7123 to 0.7544"
    assert bounds_text(0.75, 0.75) == "exact"


def test_long_labels_that_differ_at_the_end_stay_apart():
    assert label_text("x" * 50 + "1", 11) == "xxxxx…xxxx1"
    assert label_text("a\nb\x00") == "a\\nb\\x00"


def test_intervals_and_bounds_have_columns_where_there_are_any():
    suite = se.Suite(accuracy=se.Accuracy(threshold=0.5), auc=se.ROCAUC())
    head, accuracy, auc = tables(suite.update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]))[0]
    assert head == ["metric", "value", "95% interval", "bounds"]
    assert accuracy == ["accuracy", "0.7500", "0.3006 to 0.9544*", ""]
    assert auc[3] == "exact"


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_every_accumulator_shows_empty_and_filled(case):
    accumulator = case.accumulator.fresh()
    assert ": 0 rows" in html_table(accumulator)
    accumulator.update(**case.rows(np.random.default_rng(0), 20))
    assert f": {accumulator.count} row" in html_table(accumulator)


def test_the_ends_of_a_narrow_interval_stay_apart():
    assert interval_text(0.7999893, 0.8000107) == "0.79999 to 0.80001"
    assert interval_text(15785.21, 15785.38) == "15,785.2 to 15,785.4"
    assert interval_text(0.5, 0.5) == "0.5000 to 0.5000"


@pytest.mark.parametrize(("labels", "order"), [(None, [1, 2, 10]), ([10, 1, 2], [10, 1, 2])])
def test_classes_keep_their_order_when_groups_lack_some(labels, order):
    grouped = se.GroupBy(se.Recall(average=None, labels=labels, zero_division=0))
    grouped.update([10, 1, 2], [10, 1, 2], group=list("abb"))
    assert tables(grouped)[0][0][2:] == [f"Recall [{label}]" for label in order]
