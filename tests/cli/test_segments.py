"""`streameval segments`."""

import csv
import io
from pathlib import Path

import pytest
from scipy.special import expit
from sklearn import metrics

from tests.report.pages import undrawn  # noqa: F401
from tests.sources.test_segments import INSIDE, LOG
from tests.support import require

ERRORS = "--task regression --true value --pred guess --by age,share,country"
LABELS = "--task classification --true y --by age,country"
WEAK = "age >= 60 and country = fr"


@pytest.fixture
def run(command):
    LOG.assign(row=LOG.index, user=LOG.index // 3).to_csv("log.csv", index=False)
    return command


def test_a_table_with_the_worst_rows(run):
    printed = run(f"segments log.csv {ERRORS} --id row --worst 2 --title Prices").out
    lines = printed.splitlines()
    assert lines[0] == "Prices"
    assert lines[1].startswith("1 weak segment among")
    assert lines[4].startswith(f"{WEAK}  {INSIDE.sum():,}")
    worst = (LOG.value - LOG.guess).abs().nlargest(2).index.tolist()
    assert [int(line.split()[0]) for line in lines[-2:]] == worst
    printed = run("evaluate log.csv -m worstrows:k=2 --true value --pred guess --id row").out
    assert [int(line.split()[0]) for line in printed.splitlines()[-2:]] == worst


@pytest.mark.parametrize(
    ("more", "name", "column", "reference"),
    [
        ("--pred p --score s --id row", "f1", "p", metrics.f1_score),
        ("--score s --unit user", "rocauc", "s", metrics.roc_auc_score),
        ("--pred p --score s --rank-by recall", "recall", "p", metrics.recall_score),
        ("--pred p --score s -m logloss", "logloss", "s", metrics.log_loss),
    ],
)
def test_json_and_the_choice_of_metric(run, more, name, column, reference):
    tree = run(f"segments log.csv {LABELS} {more} --format json").json
    [found] = tree["segments"]
    assert (tree["metric"], found["conditions"]) == (name, {"age": [60, None], "country": "fr"})
    assert found["value"] == pytest.approx(reference(LOG.y[INSIDE], LOG[column][INSIDE]))
    assert len(tree.get("worst_rows", ())) == 10 * ("--id" in more)


def test_worst_rows_of_logits(run):
    flags = "-m logloss:from_logits=true -m rocauc --true y --score guess --by age --id row"
    worst = run(f"segments log.csv {flags} --format json").json["worst_rows"][0]
    logits = LOG.guess * (2 * LOG.y - 1)
    assert (worst["id"], worst["p_true"]) == (logits.idxmin(), pytest.approx(expit(logits.min())))


def test_two_models_as_csv(run):
    done = run(f"segments log.csv {LABELS} --pred old --pred new=p -m accuracy --format csv")
    [found] = csv.DictReader(io.StringIO(done.out))
    assert found["segment"] == WEAK
    assert float(found["new"]) == pytest.approx((LOG.y == LOG.p)[INSIDE].mean())


@pytest.mark.parametrize(
    "flags",
    [
        ERRORS,
        f"{LABELS} --score old_s --score s --unit user",
        "--task classification --true k --score s0,s1,s2 --by age,country",
    ],
)
def test_the_page(run, flags):
    require("matplotlib")
    run(f"segments log.csv {flags} --id row --html page.html")
    page = Path("page.html").read_text("utf-8")
    assert WEAK.replace(">", "&gt;") in page
    assert "worst rows" in page.lower()


def test_the_page_says_if_its_search_took_more_rows_than_its_cards(run, undrawn):  # noqa: F811
    require("matplotlib")
    LOG.assign(s=LOG.s.mask(LOG.index < 30)).to_csv("log.csv")
    run(f"segments log.csv {LABELS} --pred p --score s --skip-missing --html page.html")
    assert "also takes 30 rows" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"- {ERRORS}", "can be read only once"),
        (f"log.csv {ERRORS} --rank-by f1", "--rank-by takes one of"),
        (f"log.csv {ERRORS} --worst 3", "needs --id"),
        (f"log.csv {ERRORS} --id row --format csv", "segments alone"),
        (f"log.csv {LABELS} --pred p --id row", "needs --score"),
        (f"log.csv {ERRORS} --html log.csv", "log.csv"),
    ],
)
def test_refusals(run, line, words):
    assert words in run(f"segments {line}", 2).err
