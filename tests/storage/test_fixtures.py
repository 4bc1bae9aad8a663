"""What earlier releases saved still opens, whole.

A new format version adds its own file, with `python -m tests.storage.test_fixtures`. Old ones stay.
"""

import base64
import json
import pickle

import numpy as np
import pytest

import streameval as se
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


def test_a_pickle_opens():
    assert pickle.loads((FOLDER / "mae-v1.pickle").read_bytes()) == se.MAE().update([1, 2], [1, 4])


def write_fixtures():
    random = np.random.default_rng(0)
    cases = {(type(case.accumulator), case.rows): case for case in all_cases()}
    with (FOLDER / f"states-v{container.VERSION}.jsonl").open("x") as file:
        for number, case in enumerate(cases.values()):
            if type(case.accumulator).__name__ not in se.__all__:
                continue
            kind = case.weights[number % len(case.weights)]
            weight = kind and rows.weights(random, 12, kind)
            accumulator = case.accumulator.fresh().update(
                **case.rows(random, 12), sample_weight=weight
            )
            state = base64.b64encode(accumulator.to_bytes()).decode()
            saved = {"name": str(case), "state": state, "before": numbers(accumulator)}
            more = {name: values[:2].tolist() for name, values in case.rows(random, 12).items()}
            saved |= {"more_rows": more, "after": numbers(accumulator.update(**more))}
            print(json.dumps(saved), file=file)
    pickled = pickle.dumps(se.MAE().update([1, 2], [1, 4]))
    (FOLDER / f"mae-v{container.VERSION}.pickle").write_bytes(pickled)


if __name__ == "__main__":
    write_fixtures()
