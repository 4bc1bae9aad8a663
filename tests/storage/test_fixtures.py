"""What earlier releases saved still opens, whole.

`python -m tests.storage.test_fixtures` adds new cases to the newest version's file. Old ones stay.
"""

import base64
import json
import pickle

import numpy as np
import pytest

import streameval as se
from streameval.cli import main
from streameval.storage import container
from tests.registry import all_cases, rows
from tests.support import ROOT, assert_close

FOLDER = ROOT / "tests" / "fixtures"
SAVED = [
    json.loads(line)
    for path in sorted(FOLDER.glob("states-v*.jsonl"))
    for line in path.read_text().splitlines()
]

pytestmark = pytest.mark.filterwarnings("ignore::streameval.MetricWarning")


def numbers(accumulator):
    return {
        f"{row['group']} {row['window']} {row['metric']}": row["value"]
        for row in accumulator.to_rows()
    }


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: saved["name"])
def test_a_saved_state_opens_and_carries_on(saved):
    loaded = se.from_bytes(base64.b64decode(saved["state"]))
    assert_close(numbers(loaded), saved["before"])
    assert_close(numbers(loaded.update(**saved["more_rows"])), saved["after"])


def test_every_public_accumulator_has_a_fixture():
    saved = {type(se.from_bytes(base64.b64decode(saved["state"]))) for saved in SAVED}
    assert saved >= {
        type(case.accumulator)
        for case in all_cases()
        if type(case.accumulator).__name__ in se.__all__
    }


@pytest.mark.parametrize("version", range(1, container.VERSION + 1))
def test_a_pickle_opens(version):
    pickled = (FOLDER / f"mae-v{version}.pickle").read_bytes()
    assert pickle.loads(pickled) == se.MAE().update([1, 2], [1, 4])


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: saved["name"])
def test_a_saved_state_merges_with_a_new_one(saved):
    loaded = se.from_bytes(base64.b64decode(saved["state"]))
    new = se.from_bytes(loaded.fresh().update(**saved["more_rows"]).to_bytes())
    if loaded._layout.is_ordered:
        with pytest.raises(se.MergeError, match="Rolling"):
            new.merge(loaded)
    else:
        assert_close(numbers(new.merge(loaded)), saved["after"])


def test_a_total_still_says_what_it_is_about(capsys):
    """The file is the total of docs/nightly-job.md, in weeks from Monday in Tokyo."""
    assert main(["show", str(FOLDER / "total-v2.state"), "--about"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "title: Prices",
        "sources: monday.csv, tuesday.csv",
        "columns: --true price; --pred guess; --by country, device; --time at",
        "times: 2026-03-02T17:00:00+09:00 to 2026-03-03T16:15:00+09:00",
        "keys: 2026-03-02, 2026-03-03",
    ]
    total = se.load(FOLDER / "total-v2.state")
    assert total.history()[0].start.isoformat() == "2026-03-02T00:00:00+09:00"
    assert total.snapshot().rollup("country").result() == {"de": {"mae": 3}, "fr": {"mae": 1}}


def listed(values):
    names = values.dtype.names
    return {name: values[name].tolist() for name in names} if names else values.tolist()


def write_fixtures():
    random = np.random.default_rng(0)
    path = FOLDER / f"states-v{container.VERSION}.jsonl"
    path.touch()
    known = {json.loads(line)["name"] for line in path.read_text().splitlines()}
    cases = {(type(case.accumulator), case.rows): case for case in all_cases()}
    with path.open("a") as file:
        for number, case in enumerate(cases.values()):
            if type(case.accumulator).__name__ not in se.__all__ or str(case) in known:
                continue
            kind = case.weights[number % len(case.weights)]
            weight = kind and rows.weights(random, 12, kind)
            accumulator = case.accumulator.fresh().update(
                **case.rows(random, 12), sample_weight=weight
            )
            state = base64.b64encode(accumulator.to_bytes()).decode()
            saved = {"name": str(case), "state": state, "before": numbers(accumulator)}
            more = {name: listed(values[:2]) for name, values in case.rows(random, 12).items()}
            saved |= {"more_rows": more, "after": numbers(accumulator.update(**more))}
            print(json.dumps(saved), file=file)
    pickled = pickle.dumps(se.MAE().update([1, 2], [1, 4]))
    (FOLDER / f"mae-v{container.VERSION}.pickle").write_bytes(pickled)


if __name__ == "__main__":
    write_fixtures()
