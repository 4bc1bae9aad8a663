"""Accumulators inside `torch.compile`."""

import subprocess
import sys

import pytest
from sklearn import metrics as sk

import streameval as se
from tests.support import ROOT, require

torch = require("torch")

from torch._dynamo.testing import CompileCounter  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def updating(metric, truth, scores):
    metric.update(truth, scores * 2)
    return scores.sum()


def in_a_loop(metric, truth, scores):
    """Dynamo gives up on a loop that it cannot trace, and turns to the functions called."""
    for half in range(2):
        metric.update(truth[half::2], y_pred=scores[half::2])


def reading(metric, truth, scores):
    batch = metric.fresh().update(truth, scores * 2)
    metric.merge(batch).result()
    return batch.reset().count


@pytest.fixture(params=["host", "staged"])
def place(request, monkeypatch):
    if request.param == "staged":
        monkeypatch.setattr("streameval.feeding.store.is_on_gpu", torch.is_tensor)


@pytest.mark.usefixtures("place")
@pytest.mark.parametrize("step", [updating, in_a_loop, reading, se.Suite.update])
def test_each_row_counts_once_and_nothing_compiles_again(step):
    torch.compiler.reset()
    torch.manual_seed(0)
    truth, scores = torch.randint(3, (10, 8)), torch.randn(10, 8, 3)
    metric, compiled = se.Suite(f1=se.F1(average="macro")), torch.compile(step, backend="eager")
    compiled(metric, truth[0], scores[0])
    with torch.compiler.set_stance("fail_on_recompile"):
        for batch in zip(truth[1:], scores[1:], strict=True):
            compiled(metric, *batch)
    expected = sk.f1_score(truth.ravel(), scores.argmax(2).ravel(), average="macro")
    assert (metric.count, metric.result()["f1"]) == (80, pytest.approx(expected))


def test_the_model_around_an_update_is_still_compiled():
    class Late(se.MAE):
        def update(self, *arguments):
            return super().update(*arguments)

    torch.compiler.reset()
    counter, metric = CompileCounter(), Late()
    torch.compile(updating, backend=counter)(metric, torch.ones(4), torch.ones(4))
    assert (counter.frame_count, counter.op_count, metric.result()) == (2, 2, 1)


@pytest.mark.parametrize("first", ["", "import torch._dynamo"])
def test_the_order_of_imports_does_not_matter(first):
    program = f"""
import sys
{first}
import streameval as se
metric = se.MAE()
assert ("torch" in sys.modules) == {bool(first)}
import torch
torch.compile(lambda x: metric.update(x, x + 2), backend="eager")(torch.ones(3))
assert (metric.count, metric.result()) == (3, 2)
assert torch._dynamo.utils.counters["frames"]["total"] <= 2  # before the update, and after it
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
