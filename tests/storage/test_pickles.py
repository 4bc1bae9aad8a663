"""Released pickles keep loading, and new ones name only public paths.

`fixtures/pickles-v1.jsonl` holds `samples()` and a monitor as the first release pickled them.
It is never rewritten.
"""

import base64
import datetime as dt
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import streameval as se
from tests.registry import all_cases
from tests.support import ROOT, assert_close

FIXTURE = ROOT / "tests" / "fixtures" / "pickles-v1.jsonl"
RELEASED = {saved["name"]: saved for saved in map(json.loads, FIXTURE.read_text().splitlines())}
Y, P, S = [0, 1, 1, 0], [0, 1, 0, 0], [0.125, 0.875, 0.375, 0.5]

pytestmark = pytest.mark.filterwarnings("ignore::streameval.MetricWarning")


def accumulators():
    """Return a filled accumulator of every public class."""
    found = {}
    for case in all_cases():
        name = type(case.accumulator).__name__
        if name in se.__all__ and name not in found:
            columns = case.rows(np.random.default_rng(0), 8)
            found[name] = case.accumulator.fresh().update(**columns)
    return found


def results(folder):
    with se.Monitor(folder / "model.db", se.Accuracy()) as monitor:
        monitor.log_predictions(range(4), P, time=0)
        monitor.log_labels(range(4), Y)
        [covered] = monitor.history()
    return {
        "Matrix": se.ConfusionMatrix().update(Y, P).result(),
        "Report": se.ClassificationReport().update(Y, P).result(),
        "ROC": se.ROCCurve().update(Y, S).result(),
        "PrecisionRecall": se.PrecisionRecallCurve().update(Y, S).result(),
        "OperatingPoint": se.BestThreshold().update(Y, S).result(),
        "Calibration": se.CalibrationCurve().update(Y, S).result(),
        "SampledRows": se.Sample().update(Y, S).result(),
        "SilhouetteSamples": se.Silhouette().update(S, Y).samples(),
        "Window": se.Windowed(se.MAE(), "1h").update(Y, S, time=0).history()[0],
        "CoveredWindow": covered,
        "Alert": se.Alert(1, "rule", True, "fr", 0.5, dt.datetime(2025, 1, 1), "fired"),
        "InputError": se.InputError("refused"),
    }


def samples(folder):
    return {
        **{f"name {name}": getattr(se, name) for name in se.__all__},
        **{f"accumulator {name}": value for name, value in accumulators().items()},
        **{f"result {name}": value for name, value in results(folder).items()},
    }


def released(kind):
    return [name.partition(" ")[2] for name in RELEASED if name.startswith(f"{kind} ")]


def loaded(name):
    return pickle.loads(base64.b64decode(RELEASED[name]["pickle"]))


def test_released_classes_and_functions_load():
    assert len(released("name")) == 81
    for name in released("name"):
        assert loaded(f"name {name}") is getattr(se, name)


@pytest.mark.parametrize("name", released("accumulator"))
def test_a_released_accumulator_loads(name):
    saved, accumulator = RELEASED[f"accumulator {name}"], loaded(f"accumulator {name}")
    assert (type(accumulator), accumulator.count) == (getattr(se, name), saved["count"])
    assert_close([row["value"] for row in accumulator.to_rows()], saved["values"])


def test_released_results_load(tmp_path):
    current = results(tmp_path)
    assert released("result") == list(current)
    for name, result in current.items():
        old = loaded(f"result {name}")
        assert (type(old), repr(old), str(old)) == (type(result), repr(result), str(result))
    assert loaded("result Matrix") == current["Matrix"]
    assert loaded("result Report").to_dict() == current["Report"].to_dict()


def test_a_released_monitor_loads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results(tmp_path)
    with loaded("monitor") as monitor:
        assert monitor.result() == 0.75


def test_new_pickles_name_only_public_paths(tmp_path):
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    values = samples(tmp_path)
    with se.Monitor(tmp_path / "model.db") as monitor:
        copies, _ = Watcher(io.BytesIO(pickle.dumps((values, monitor)))).load()
    assert list(map(repr, copies.values())) == list(map(repr, values.values()))
    ours = {(module, name) for module, name in named if module.startswith("streameval")}
    assert ours == {("streameval", name) for name in se.__all__}


def test_a_released_pickle_loads_before_the_package_is_imported():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).__name__)"
    data = base64.b64decode(RELEASED["name CalinskiHarabasz"]["pickle"])
    done = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True, cwd=ROOT)
    assert done.stdout.split() == [b"CalinskiHarabasz"], done.stderr
