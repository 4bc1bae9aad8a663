import contextlib
import copy
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import streameval as se
from streameval.storage import container
from tests.registry import all_cases, rows
from tests.support import ROOT

SAVED = se.Suite([se.F1(), se.ROCAUC()]).update([0, 1], [0, 1], y_score=[0.25, 0.5]).to_bytes()


class Constant(se.ConfusionMetric, kind="tests.constant"):
    value: float = 1.0

    def formula(self, table):
        return self.value


def sealed(body):
    return f"streameval 2 {len(body)} {hashlib.sha256(body).hexdigest()}\n".encode() + body


def test_the_format_is_as_documented():
    header, text, arrays = se.Accuracy().update([300, 300], [300, 5]).to_bytes().split(b"\n", 2)
    assert header + b"\n" + text + b"\n" + arrays == sealed(text + b"\n" + arrays)
    assert json.loads(text)["states"][1]["predicted"] == {"$array": "<u2", "shape": [2]}
    assert np.frombuffer(arrays, "<u2", 2).tolist() == [5, 300]


def test_every_truncation_and_every_changed_byte_is_refused():
    for place in range(len(SAVED)):
        for data in (SAVED[:place], SAVED[:place] + bytes([SAVED[place] ^ 1]) + SAVED[place + 1 :]):
            with pytest.raises(se.FormatError):
                se.from_bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        ("model.state", r"use load\(\)"),
        (pickle.dumps(se.MAE()), "not a saved streameval state"),
        (b"streameval 3 anything", "version 3.*upgrade"),
        (SAVED[:-3], "truncated"),
        (SAVED + b"\0", "after its end"),
        (b"streameval 1 99999999999999 " + b"0" * 64 + b"\n", "limit"),
        (sealed(b'{"$array":"<f8","shape":[99999999999]}\n'), "larger than the state"),
        (sealed(b'{"$array":"|O","shape":[1]}\n12345678'), "unknown type"),
        (sealed(b"[" * 100_000 + b"\n"), "inconsistent"),
        (sealed(b'{"accumulator":{"kind":"antigravity.fly","config":{}}}\n'), "unknown kind"),
        (sealed(b'{"accumulator":{"kind":"Metric","config":{}}}\n'), "invalid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_names_its_cause(data, cause):
    with pytest.raises(se.FormatError, match=cause):
        se.from_bytes(data)
    assert "antigravity" not in sys.modules


@pytest.mark.parametrize(
    ("state", "name", "value", "cause"),
    [
        (1, "rows", [1, -1], "negative"),
        (1, "rows", [1, 2], "counts disagree"),
        (1, "true", [0], "wrong shape"),
        (2, "low", [0.5, 0.25], "out of order"),
        (2, "positives", [0, -1], "negative"),
    ],
)
def test_inconsistent_states_are_refused(state, name, value, cause):
    tree = container.decode(SAVED)
    part = tree["states"][state]
    part.get("columns", [part])[0][name] = np.array(value)
    with pytest.raises(se.FormatError, match=cause):
        se.from_bytes(container.encode(tree))


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutated(value, random):
    odd = [
        None,
        True,
        -1,
        0,
        1,
        2,
        65,
        2**62,
        2**70,
        0.5,
        -1e308,
        "",
        "strings",
        "-1",
        [],
        [[]],
        {},
        np.zeros((0, 2)),
    ]
    if isinstance(value, np.ndarray) and value.size and random.random() < 0.8:
        changed = value.astype(float)
        changed.flat[random.integers(value.size)] = random.choice(
            [-1, 0, 0.5, 7, 1e9, 2.0**53, 1e300, np.nan, np.inf, -np.inf]
        )
        return [changed, changed, value[1:], value[::-1], value.reshape(-1, 1), value.ravel()][
            random.integers(6)
        ]
    if isinstance(value, list) and value and random.random() < 0.8:
        return [value[1:], value * 2, value[::-1]][random.integers(3)]
    if type(value) is int and random.random() < 0.5:
        return value + int(random.choice([-1, 1, 3000]))
    return odd[random.integers(len(odd))]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_a_fuzzed_state_is_refused_or_usable(case):
    """The checksum is valid, so each change reaches the parser and, if it passes, the kernels."""
    random = np.random.default_rng(0)
    columns = case.rows(random, 12)
    weight = case.weights[-1] and rows.weights(random, 12, case.weights[-1])
    original = container.decode(
        case.accumulator.fresh().update(**columns, sample_weight=weight).to_bytes()
    )
    refused = 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", "40"))):
        tree = copy.deepcopy(original)
        spots = list(places(tree if random.random() < 0.3 else tree["states"]))
        node, key = spots[random.integers(len(spots))]
        node[key] = mutated(node[key], random)
        if random.random() < 0.1:
            del node[key]
        try:
            loaded = se.from_bytes(container.encode(tree))
        except se.FormatError:
            refused += 1
            continue
        for use in (
            se.Accumulator.to_rows,
            lambda a: a.update(**columns),
            lambda a: a + a,
            se.Accumulator.result,
        ):
            with contextlib.suppress(se.StreamEvalError):
                use(loaded)
    assert refused


def test_a_users_metric_joins_the_registry():
    loaded = se.from_bytes(se.GroupBy(Constant(value=0.5)).update(1, 1, group="a").to_bytes())
    assert loaded.result() == {"a": 0.5}
    with pytest.raises(se.InputError, match="built-in"):

        class Impostor(se.ConfusionMetric, kind="F1"):
            pass


def test_save_and_load(tmp_path):
    path = tmp_path / "week 1.state"
    path.write_text("not a state")
    path.chmod(0o600)
    with pytest.raises(se.FormatError, match=r"week 1\.state: this is not"):
        se.load(path)
    se.from_bytes(SAVED).save(path)
    assert (se.load(str(path)).to_bytes(), path.stat().st_mode & 0o777) == (SAVED, 0o600)
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match=r"absent/a\.state"):
        se.MAE().save(tmp_path / "absent" / "a.state")


WRITER = """
import sys, numpy as np, streameval as se
states = [se.ROCAUC(max_bins=None).update(np.ones(n), np.arange(n) / 7) for n in (50_000, 60_000)]
states[0].save(sys.argv[1])
print(flush=True)
while True:
    for state in states:
        state.save(sys.argv[1])
"""


def test_a_killed_save_leaves_a_whole_file(tmp_path):
    path = tmp_path / "area.state"
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE, cwd=ROOT
    ) as writer:
        try:
            writer.stdout.readline()
            # A stopped process has left on disk what a killed one would.
            for pause in np.random.default_rng(0).uniform(0, 0.01, 60):
                time.sleep(pause)
                writer.send_signal(signal.SIGSTOP)
                assert se.load(path).count in (50_000, 60_000)
                writer.send_signal(signal.SIGCONT)
        finally:
            writer.kill()
    assert se.load(path).count in (50_000, 60_000)


def test_a_state_dict_replaces_the_rows():
    saved = se.MAE().update(0, 1).state_dict()
    assert se.MAE().update(0, 9).load_state_dict(saved) == se.MAE().update(0, 1)
    with pytest.raises(se.FormatError, match="MSE in one and MAE"):
        se.MSE().load_state_dict(saved)
