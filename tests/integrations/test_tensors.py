"""CPU tensors as models give them, and checkpoints."""

import subprocess
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from sklearn import metrics as sk

import streameval as se
from streameval.inputs.containers import open_source
from tests.support import ROOT, assert_close, require

torch = require("torch")

from tests.integrations.workloads import WORKLOADS, as_numpy, pixels, tokens  # noqa: E402


@pytest.mark.parametrize("name", WORKLOADS)
def test_tensors_equal_arrays(name):
    torch.manual_seed(0)
    metric, given = WORKLOADS[name].metric, WORKLOADS[name].arguments()
    assert metric.fresh().update(**given) == metric.fresh().update(**as_numpy(given))


def test_padded_tokens_and_pixels_equal_torch_and_scikit_learn():
    torch.manual_seed(0)
    truth, logits, _ = tokens().values()
    loss = se.LogLoss(from_logits=True, class_axis=-1, ignore_label=-100).update(truth, logits)
    expected = torch.nn.functional.cross_entropy(logits.double().transpose(1, 2), truth)
    assert_close(loss.result(), expected.item())
    assert (loss.count, loss.skipped) == (28, 12)

    truth, logits = pixels().values()
    kept = truth != 255
    assert_close(
        WORKLOADS["pixels"].metric.fresh().update(truth, logits).result(),
        sk.jaccard_score(truth[kept], logits.argmax(1)[kept], average="macro"),
    )


def test_nothing_of_the_callers_is_kept():
    metric, truth = se.ROCAUC(), torch.tensor([0, 1])
    scores = torch.ones(2, requires_grad=True) * 1
    for values in ([0.1, 0.9], [0.6, 0.4], [0.1, 0.9], [0.6, 0.4]):
        scores.data.copy_(torch.tensor(values))
        metric.update(truth, scores)
    alive = weakref.ref(scores)
    del scores
    assert alive() is None
    assert metric.result() == 0.75


def test_no_copy_where_numpy_has_the_type():
    tensor = torch.rand(6, 4, requires_grad=True).T
    assert np.shares_memory(open_source("y", tensor).read(0, 4).values, tensor.detach().numpy())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2).to_sparse(),
        lambda: torch.ones(2, device="meta"),
        lambda: torch.ones(2, dtype=torch.complex64),
        lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]),
    ],
)
def test_other_tensors_are_refused(make):
    with pytest.raises(se.InputError, match="y_pred must be a dense tensor of real numbers"):
        se.MAE().update([1.0, 1.0], make())


def test_a_checkpoint_passes_the_default_torch_load(tmp_path):
    workload = WORKLOADS["logits"]
    metric = workload.metric.fresh().update(**workload.arguments())
    torch.save({"metrics": metric.state_dict()}, tmp_path / "checkpoint.pt")
    resumed = workload.metric.fresh().update(**workload.arguments())
    assert resumed.load_state_dict(torch.load(tmp_path / "checkpoint.pt")["metrics"]) == metric


def test_torch_is_not_imported_for_other_input():
    code = (
        "import sys, streameval as se; se.F1().update([1], [1]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize("container", [np.array, torch.tensor])
def test_a_steady_loop_still_checks_every_batch(container):
    random = np.random.default_rng(0)
    steps = random.integers(0, 5, (700, 2, 8))
    suite, buffers = se.Suite(f1=se.F1(average="macro")), container(steps[0])
    for step in steps:
        buffers[:] = container(step)
        suite.update(buffers[0], buffers[1])
    truth, predicted = buffers
    for bad, cause in [(predicted[:7], "shape"), (predicted + 0.5, "fractional")]:
        with pytest.raises(se.InputError, match=cause):
            suite.update(truth, bad)
    with pytest.raises(se.StreamEvalError, match="read-only"):
        suite["f1"].update(truth, predicted)
    assert suite == suite.fresh().update(steps[:, 0].ravel(), steps[:, 1].ravel())
    suite.reset().update(["a"], ["b"])
    with pytest.raises(se.InputError, match="strings"):
        suite.update(truth, predicted)


def steady(metric, labels):
    for _ in range(3):
        metric.update(labels, labels)
    return metric


def test_a_steady_loop_takes_weights_and_tensors_that_numpy_cannot_show():
    labels = torch.tensor([0, 1])
    accuracy = steady(se.Accuracy(), labels)
    accuracy.update(labels, 1 - labels, sample_weight=[5, 5])
    accuracy.update(labels, labels.float().requires_grad_())
    accuracy.update(labels, labels.bfloat16())
    assert accuracy.result() == 0.5


def test_a_steady_loop_refuses_a_label_that_the_metric_cannot_take():
    labels = torch.tensor([0, 1])
    with pytest.raises(se.InputError, match="pos_label"):
        steady(se.ROCAUC(), labels).update(labels + 1, labels)


def test_a_steady_loop_keeps_few_batches():
    labels = torch.arange(2048) % 2
    accuracy = steady(se.Accuracy(), labels)
    accuracy.result()
    tracemalloc.start()
    for _ in range(500):
        accuracy.update(labels, labels)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2e6  # of 16 MB given
