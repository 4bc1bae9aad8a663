import socket

import pytest
from sklearn import metrics as sk

import streameval as se
from tests.integrations.support import on_two_ranks
from tests.support import assert_close, require

torch = require("torch")

from streameval.integrations import _mailbox  # noqa: E402
from streameval.integrations.torch import all_merge, restore, shard_sampler  # noqa: E402
from tests.integrations import ranks  # noqa: E402


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("gloo")


@pytest.fixture(scope="module")
def seen(folder):
    first, second = on_two_ranks("tests.integrations.ranks", folder)
    return {scene: (first[scene], second[scene]) for scene in first}


@pytest.mark.parametrize("scene", ["merged", "merged again", "empty rank", "resumed"])
def test_every_rank_gets_the_single_process_value(seen, scene):
    truth, logits = ranks.data()
    whole = ranks.suite().update(truth, logits)
    assert seen[scene] == (whole, whole)
    assert_close(
        seen[scene][1]["f1"].result(), sk.f1_score(truth, logits.argmax(1), average="macro")
    )


@pytest.mark.filterwarnings("ignore:.* cannot be trusted")
def test_every_rank_gets_the_single_process_difference(seen):
    whole = ranks.compared(slice(None)).difference("new")
    assert [each.difference("new") for each in seen["compared"]] == [whole, whole]


def test_local_state_is_left_alone(seen):
    assert [local.count for local in seen["local"]] == [51, 50]
    assert [merged.count for merged in seen["all empty"]] == [0, 0]


def test_each_row_goes_to_one_rank_where_the_usual_sampler_repeats_one(seen):
    assert sorted(seen["sampled"][0] + seen["sampled"][1]) == list(range(ranks.ROWS))
    assert seen["padded"][0].count == ranks.ROWS + 1


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ("thresholds", "threshold"),
        ("kinds", "configurations differ"),
        ("labels", "labels are strings in some rows and numbers in others"),
        ("no accumulator", "on rank 1, all_merge takes an accumulator"),
        ("rolling", "Rolling cannot merge"),
    ],
)
def test_a_mismatch_is_an_error_on_every_rank(seen, scene, message):
    for error in seen[scene]:
        assert isinstance(error, se.MergeError)
        assert message in str(error)


def test_a_staged_fault_reaches_every_rank_and_costs_one_batch(seen):
    for error in seen["bad batch"]:
        assert isinstance(error, se.InputError)
        assert str(error).startswith("on rank 1, update 2 with CUDA tensors was left out: y_pred")
        assert (error.argument, error.row, error.cause) == ("y_pred", 0, "y_pred is missing")
    assert seen["after the bad batch"] == (3 * ranks.ROWS, 3 * ranks.ROWS)


@pytest.mark.parametrize("place", ["host", "staged"])
def test_a_dtensor_is_refused_in_its_call_and_its_full_tensor_counts_once(seen, place):
    for error in seen[f"{place} DTensor"]:
        assert isinstance(error, se.InputError)
        assert (error.cause, "full_tensor()" in error.remedy) == ("y_pred is a DTensor", True)
    twice = ranks.suite().update(*ranks.data()).update(*ranks.data())
    assert seen[f"{place} tensor parallel"] == (twice, twice)


def test_a_subgroup_merges_its_members_only(seen):
    outsider, member = seen["subgroup"]
    assert "not a member" in str(outsider)
    assert member == seen["local"][1]


def test_a_checkpoint_of_two_ranks_resumes_on_one(seen, folder):
    assert seen["restored"] == (60, 0)
    truth, logits = ranks.data()
    resumed = restore(ranks.suite(), torch.load(folder / "checkpoint.pt"))
    assert resumed.update(truth[60:], logits[60:]) == ranks.suite().update(truth, logits)


def test_a_large_state_passes_through_a_tcp_store_and_leaves_nothing():
    listener, data = socket.create_server(("127.0.0.1", 0)), bytes(range(251)) * 40_000
    store = torch.distributed.TCPStore(
        *listener.getsockname(), 1, is_master=True, master_listen_fd=listener.detach()
    )
    keys = store.num_keys()
    _mailbox._post(store, "rank", data)
    assert _mailbox._take(store, "rank") == data
    assert store.num_keys() == keys


def test_outside_a_process_group():
    metric = se.MAE().update(1.0, 3.0)
    merged = all_merge(metric)
    assert merged == metric
    assert merged is not metric
    assert list(shard_sampler("abc")) == [0, 1, 2]
    with pytest.raises(se.InputError, match="map-style"):
        shard_sampler(iter("abc"))
    with pytest.raises(se.FormatError, match="another configuration"):
        restore(metric, se.MSE().state_dict())
    assert metric.result() == 2.0
