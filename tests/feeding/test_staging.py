"""The path of CUDA tensors: on CPU tensors, on fake CUDA tensors, and on a GPU if there is one."""

import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streameval as se
from streameval.feeding.device import stage
from tests.registry import all_cases
from tests.support import assert_close, require

torch = require("torch")

from torch._subclasses.fake_tensor import FakeTensorMode  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from tests.integrations.workloads import WORKLOADS, K, as_numpy, logits, moved  # noqa: E402

every_workload = pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
TOLERANCE = 1e-6  # of terms computed on the device


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def waiting_bytes(metric):
    return metric._store._stage._bytes


def assert_same(staged, direct, is_exact=True):
    assert (staged.count, staged.skipped) == (direct.count, direct.skipped)
    if is_exact:
        assert staged.to_bytes() == direct.to_bytes()
    else:
        assert_close(staged.result(), direct.result(), TOLERANCE)


@every_workload
def test_results_equal_the_hosts(workload, device):
    staged, direct = workload.metric.fresh(), workload.metric.fresh()
    for _ in range(3):
        given = moved(workload.arguments(), device)
        direct.update(**as_numpy(given))
        staged.update(**given)
        for value in given.values():  # the caller reuses what it passed
            if torch.is_tensor(value):
                value.data.zero_()
            elif isinstance(value, list):
                value.clear()
    assert 0 < waiting_bytes(staged) <= 3 * workload.staged_bytes
    assert_same(staged, direct, workload.is_exact)
    assert waiting_bytes(staged) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_accumulator_takes_staged_tensors(device):
    for case in all_cases():
        staged, direct = case.accumulator.fresh(), case.accumulator.fresh()
        for seed in range(2):
            given = case.rows(np.random.default_rng(seed), 20)
            direct.update(**given)
            for name, values in given.items():
                if isinstance(values, np.ndarray) and values.dtype.kind in "bif":
                    given[name] = torch.tensor(values, device=device)
            staged.update(**given)
        assert staged.count == direct.count, str(case)
        if staged != direct:  # float64 terms computed on the device
            assert_close(staged.result(), direct.result())


class OnlyOnTheDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # With deterministic algorithms on, these check their indices on the host in some releases.
        assert not re.search(r"scatter_add|scatter_reduce|index_add|index_put", str(operator))
        result = operator(*args, **(kwargs or {}))
        for output in result if isinstance(result, tuple | list) else [result]:
            assert not torch.is_tensor(output) or output.is_cuda, f"{operator} left the device"
        return result


@every_workload
def test_an_update_reads_no_value(workload):
    """Fake tensors have no values, so reading one fails, as does a shape that depends on one."""
    given, metric = workload.arguments(), workload.metric.fresh()
    with FakeTensorMode():
        for name, value in given.items():
            if torch.is_tensor(value):
                given[name] = torch.empty(value.shape, dtype=value.dtype, device="cuda")
        with OnlyOnTheDevice():
            metric.update(**given).update(**given)
            with pytest.raises(AssertionError, match="left the device"):
                given["y_true"].cpu()
        with pytest.raises(RuntimeError, match="local_scalar_dense"):
            given["y_true"].max().item()
    assert waiting_bytes(metric) > 0


class Watched(TorchDispatchMode):
    """Notes each new tensor's device and size in bytes."""

    def __init__(self):
        super().__init__()
        self.made = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if (
            torch.is_tensor(result)
            and not operator.is_view
            and result is not next(iter(args), None)
        ):
            self.made.append((result.device.type, result.nbytes))
        return result


def test_the_truth_is_not_fetched_to_scores_on_the_host():
    with FakeTensorMode():
        truth, scores = torch.empty(40, dtype=torch.long, device="cuda"), torch.empty(40, K)
        with Watched() as watched:
            se.TopKAccuracy().update(truth, scores)
    assert watched.made == [("cuda", truth.nbytes), ("cpu", scores.nbytes)]


def test_the_loss_of_narrow_logits_takes_one_wide_copy(device):
    given = moved(logits(width=1000), device)
    with Watched() as watched:
        se.LogLoss(from_logits=True).update(**given)
    assert 4 <= sum(size for _, size in watched.made) / given["y_pred"].numel() < 4.1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@every_workload
def test_an_update_does_not_synchronise(workload):
    given = moved(workload.arguments(), "cuda")
    metric = workload.metric.fresh().update(**given)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(10):
            metric.update(**given)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert metric.count > 0


def spoiled(workload, name, value):
    given = workload.arguments()
    values = given[name] = given[name].detach().contiguous()
    if isinstance(value, float):
        values = given[name] = values.float()
    if name == "y_pred":
        given["y_true"].view(-1)[:] = 1  # so that no spoiled row is ignored
    values.view(-1)[values.numel() // 2 + 3] = value
    return given


FAULTS = [
    *[
        (workload, "y_pred", value)
        for workload in ("logits", "loss of logits", "pixels", "masks", "scores", "groups")
        for value in (torch.nan, torch.inf)
    ],
    *[
        (workload, "y_true", value)
        for workload in ("named classes", "loss of probabilities", "pixels", "masks")
        for value in (K, 0.5, -2.0, torch.nan)
    ],
    ("masks", "y_pred", -torch.inf),
    ("loss of probabilities", "y_pred", -0.25),
    ("loss of probabilities", "y_pred", 1.5),
    ("tokens", "y_true", K),
]


@pytest.mark.parametrize(("name", "argument", "value"), FAULTS)
def test_a_bad_update_is_named_and_is_the_only_one_left_out(name, argument, value, device):
    workload = WORKLOADS[name]
    updates = [workload.arguments(), spoiled(workload, argument, value), workload.arguments()]
    staged, direct = workload.metric.fresh(), workload.metric.fresh()
    for given in updates:
        staged.update(**moved(given, device))
    direct.update(**as_numpy(updates[0])).update(**as_numpy(updates[2]))
    with pytest.raises(se.InputError) as refusal:
        direct.update(**as_numpy(updates[1]))
    expected = re.escape(f"update 2 with CUDA tensors was left out: {refusal.value}")
    with pytest.raises(se.InputError, match=f"^{expected}$"):
        staged.result()
    assert_same(staged, direct, workload.is_exact)


@pytest.mark.parametrize("argument", ["y_true", "y_pred"])
@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("logits", se.Accuracy(missing="skip")),
        ("logits", se.TopKAccuracy(missing="skip")),
        ("pixels", se.Accuracy(missing="skip", class_axis=1, ignore_label=255)),
        ("masks", se.Accuracy(missing="skip", flatten=True, threshold=0.5)),
    ],
)
def test_missing_values_can_be_skipped(name, metric, argument, device):
    given = spoiled(WORKLOADS[name], argument, torch.nan)
    staged = metric.fresh().update(**moved(given, device))
    assert staged.skipped > 0
    assert_same(staged, metric.fresh().update(**as_numpy(given)))


@pytest.mark.parametrize("margin", [0, 12, 30])
def test_the_tolerance_holds_for_a_large_vocabulary(margin, device):
    truth, scores = torch.zeros(4, dtype=torch.long), torch.randn(4, 130_000) + 100
    scores[:, 0] += margin
    metric, given = WORKLOADS["loss of logits"].metric, {"y_true": truth, "y_pred": scores}
    staged = metric.fresh().update(**moved(given, device))
    assert_same(staged, metric.fresh().update(**as_numpy(given)), is_exact=False)


def test_a_tiny_loss_keeps_its_digits(device):
    scores = torch.tensor([[20.0, 0.0, 1.0]], device=device)
    loss = se.LogLoss(from_logits=True).update(torch.tensor([0], device=device), scores)
    assert loss.result() == pytest.approx(np.log1p(np.exp(-20) + np.exp(-19)), TOLERANCE, 0)


@pytest.mark.parametrize("labels", [[1], [-1, 1], [-1, 0, 1]])
def test_counted_masks_note_their_negative_labels(labels, device):
    metric, given = WORKLOADS["masks"].metric, WORKLOADS["masks"].arguments()
    given["y_true"] = torch.tensor(labels)[torch.randint(len(labels), given["y_true"].shape)]
    staged = metric.fresh().update(**moved(given, device))
    assert_same(staged, metric.fresh().update(**as_numpy(given)))


def test_masks_of_sixteen_bits(device):
    workload = WORKLOADS["pixels"]
    given = workload.arguments()
    staged = workload.metric.fresh()
    staged.update(given["y_true"].to(device, torch.uint16), given["y_pred"].to(device))
    assert_same(staged, workload.metric.fresh().update(**as_numpy(given)))


def test_rows_of_impossible_classes(device):
    truth = torch.tensor([0, 1], device=device)
    scores = torch.tensor([[-torch.inf, -torch.inf], [0, -torch.inf]], device=device)
    assert se.Accuracy().update(truth, scores).result() == 0.5
    with pytest.raises(se.InputError, match="row 0: a row needs at least one finite logit"):
        se.LogLoss(from_logits=True).update(truth, scores).result()
    with pytest.warns(se.MetricWarning, match="do not sum to 1"):
        se.LogLoss().update(truth, torch.ones(2, 2, device=device)).result()


def test_a_change_of_width_is_a_fault_of_the_later_update(device):
    metric = se.Accuracy()
    for width in (K, K + 1, K + 1, K):
        metric.update(**moved(logits(width=width), device))
    with pytest.raises(se.InputError, match=r"update 2 .* score columns .* So were 1 more: 3$"):
        metric.to_bytes()
    assert metric.count == 80


def test_wrong_shapes_and_arguments_are_refused_at_once(device):
    metric, (truth, scores) = se.Accuracy(), moved(logits(), device).values()
    with pytest.raises(se.InputError, match="shape"):
        metric.update(truth[1:], scores)
    with pytest.raises(se.InputError, match="nothing here reads group"):
        metric.update(truth, scores, group=truth)
    metric.update(truth.tolist(), scores)
    with pytest.raises(se.InputError, match="shape"):
        metric.update([0], scores)
    assert metric.count == 40


def test_a_full_buffer_is_flushed_and_keeps_the_update_that_filled_it(device, monkeypatch):
    monkeypatch.setattr(stage, "MAX_UPDATES", 3)
    mean, losses = se.Mean(), torch.tensor([torch.nan, 1, 2, 6], device=device)
    mean.update(losses[0]).update(losses[1])
    with pytest.raises(se.InputError, match="update 1 "):
        mean.update(losses[2])
    assert waiting_bytes(mean) == 0
    assert mean.update(losses[3]).result() == 3


def test_the_buffer_is_bounded_in_bytes(device, monkeypatch):
    monkeypatch.setattr(stage, "MAX_BYTES", 1000)
    mean, waiting = se.Rolling(se.Mean(), size=600), []
    for value, rows in enumerate([100, 100, 100, 100, 500]):
        mean.update(torch.full((rows,), float(value), device=device))
        waiting.append(waiting_bytes(mean))
    assert waiting == [400, 800, 0, 400, 0]
    assert mean.result() == (3 + 5 * 4) / 6


def test_host_and_device_updates_keep_their_order_and_their_rows(device):
    recent, values = se.Rolling(se.Mean(), size=2), torch.arange(9.0, device=device)
    for steps in (7, 8, 9):
        recent.reset()
        for step in range(steps):
            recent.update(values[step] if step % 2 else float(step))
        assert recent.result() == steps - 1.5
    mean = se.Mean().update(values * torch.nan).update([1.0, 3.0])
    with pytest.raises(se.InputError, match="update 1 "):
        mean.result()
    assert mean.result() == 2


def test_reset_forgets_what_waits_and_copies_include_it(device):
    mean = se.Mean().update(torch.tensor(torch.nan, device=device)).reset()
    mean.update(torch.tensor(3.0, device=device))
    assert (mean + se.Mean().update(torch.tensor(1.0, device=device))).result() == 2


@pytest.mark.parametrize("name", ["tokens", "token loss", "loss"])
def test_no_graph_is_kept(name, device):
    given = moved(WORKLOADS[name].arguments(), device)
    metric = WORKLOADS[name].metric.fresh().update(**given)
    [update] = metric._store._stage._waiting
    assert not any(tensor.requires_grad for tensor in update.staged.values())
    alive = [weakref.ref(tensor) for tensor in given.values()]
    del given
    assert not any(tensor() is not None for tensor in alive)


def test_inference_mode_autocast_and_truth_on_the_host(device):
    metric, given = WORKLOADS["logits"].metric, logits(torch.float16)
    with torch.inference_mode():
        staged = metric.fresh().update(given["y_true"], given["y_pred"].to(device))
    with torch.autocast(device, torch.bfloat16):
        assert_same(staged, metric.fresh().update(**as_numpy(given)))


def test_threads_lose_no_row(device, monkeypatch):
    monkeypatch.setattr(stage, "MAX_UPDATES", 7)
    mean = se.Mean()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mean.update, torch.arange(401.0, device=device)))
    assert (mean.count, mean.result()) == (401, 200)
