"""An exception at any line of the stage loses no update, repeats none and blames none."""

import itertools
import pickle
import sys
import warnings

import pytest

import streameval as se
from streameval.feeding.device import stage
from tests.support import require

torch = require("torch")

from streameval.feeding.device import plans  # noqa: E402

FILES = ("stage.py", "plans.py", "planner.py", "intake.py", "contents.py")


def struck(call, line, strike):
    """Call, and strike before the given line of the feeding code."""
    lines = itertools.count()

    def trace(frame, event, _argument):
        if event == "line" and next(lines) == line:
            strike()
        return trace if frame.f_code.co_filename.endswith(FILES) else None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(previous)


def waiting(device):
    """Two runs of updates, one of them bad."""
    metric = se.Suite(total=se.Mean())
    for values in ([1.0], [2.0], [2.0, 2.0], [torch.nan, 1.0]):
        metric.update(torch.tensor(values, device=device))
    return metric


def settle(metric, reports):
    """Return the count and the sum of the rows, and note the faults that are reported."""
    try:
        metric.result()
    except se.InputError as error:
        reports.append(str(error).partition(":")[0])
    return metric.count, round(metric.result()["total"] * metric.count)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, MemoryError, TimeoutError])
def test_an_exception_at_any_line_of_an_update_that_flushes(kind, device, monkeypatch):
    monkeypatch.setattr(stage, "MAX_UPDATES", 5)
    last, outcomes = torch.tensor([4.0, 4.0], device=device), set()

    def strike():
        raise kind

    for line in itertools.count():
        metric, reports = waiting(device), []
        with pytest.raises((kind, se.InputError)) as caught:
            struck(lambda metric=metric: metric.update(last), line, strike)
        if caught.type is se.InputError:
            break
        metric.update([16.0])
        outcomes.add(settle(metric, reports))
        assert reports == ["update 4 with CUDA tensors was left out"], line
    assert outcomes == {(5, 23), (7, 31)}
    # The loop ended since the call had no more lines, not since the exception was swallowed.
    metric, strikes = waiting(device), []
    with pytest.raises(se.InputError):
        struck(lambda: metric.update(last), line, lambda: strikes.append(line))
    assert not strikes


def test_a_signal_handler_that_reads_during_a_flush_repeats_no_row(device, monkeypatch):
    metric, fetch = se.Mean(), plans.Plan.fetch

    def fetch_and_handle(plan, updates):
        monkeypatch.setattr(plans.Plan, "fetch", fetch)
        assert metric.count == 2
        return fetch(plan, updates)

    monkeypatch.setattr(plans.Plan, "fetch", fetch_and_handle)
    for value in torch.tensor([1.0, 2.0], device=device):
        metric.update(value)
    assert metric.count == 2


def test_a_metric_that_raises_for_one_update_costs_only_that_one(device):
    class Picky(se.MeanMetric):
        def term(self, y_true, y_pred):
            if (y_true == 2).any():
                raise ZeroDivisionError("no twos")
            return y_true

    metric = Picky()
    for value in torch.tensor([[1.0], [2.0], [5.0]], device=device):
        metric.update(value, value)
    with pytest.raises(se.InputError, match=r"update 2 .* no twos"):
        metric.result()
    assert metric.result() == 3


def test_a_late_error_keeps_its_facts(device):
    with pytest.raises(se.InputError) as late:
        waiting(device).result()
    with pytest.raises(se.InputError) as prompt:
        se.Mean().update([torch.nan, 1.0])
    for fact in ("argument", "row", "cause", "remedy"):
        assert getattr(late.value, fact) == getattr(prompt.value, fact) is not None


def through_a_file(metric, path):
    metric.save(path)
    return se.load(path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda metric, _: metric.fresh().load_state_dict(metric.state_dict()),
        lambda metric, _: pickle.loads(pickle.dumps(metric)),
        through_a_file,
    ],
    ids=["state_dict", "pickle", "save"],
)
def test_a_bad_update_costs_no_checkpoint_and_is_still_reported(saved, device, tmp_path):
    metric = waiting(device)
    with pytest.warns(se.MetricWarning, match="update 4 "):
        assert saved(metric, tmp_path / "state").count == 4
    with warnings.catch_warnings(action="error"):
        checkpoint = saved(metric, tmp_path / "state")
    with pytest.raises(se.InputError, match="update 4 "):
        metric.result()
    assert metric == checkpoint
