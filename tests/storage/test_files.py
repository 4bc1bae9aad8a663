"""Saving to file objects, and what a file says beside its statistics."""

import gzip
import io

import pytest

import streameval as se
from streameval.storage import container
from streameval.storage.about import MAX_TEXTS, About
from tests.support import require

GROUPED = se.GroupBy(se.MAE(), names="shop").update([1, 2], [0, 0], group=["a", "b"])


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and moves seven bytes at a time."""

    def __init__(self):
        self.data = bytearray()

    def write(self, data):
        self.data += data[:7]
        return len(data[:7])

    def readinto(self, buffer):
        size = min(7, len(buffer), len(self.data))
        buffer[:size], self.data = self.data[:size], self.data[size:]
        return size


def test_a_stream_that_moves_a_little_at_a_time():
    GROUPED.save(stream := Trickle())
    loaded = se.load(stream)
    assert (loaded, loaded.names, stream.closed) == (GROUPED, ("shop",), False)


def test_the_files_of_other_libraries(tmp_path):
    disk, path = require("pyarrow.fs").LocalFileSystem(), str(tmp_path / "state.gz")
    with disk.open_output_stream(path) as file:
        GROUPED.save(file)
    with gzip.open(path) as file, disk.open_input_stream(path) as stream:
        assert se.load(file) == se.load(stream) == GROUPED


def test_bad_files_are_named():
    with pytest.raises(se.InputError, match='"wb"'):
        GROUPED.save(io.StringIO())
    with pytest.raises(se.InputError, match='"rb"'):
        se.load(io.StringIO())
    with pytest.raises(se.InputError, match="from_bytes"):
        se.load(GROUPED.to_bytes())
    with pytest.raises(se.FormatError, match="truncated"):
        se.load(io.BytesIO(GROUPED.to_bytes()[:-1]))
    with pytest.raises(se.FormatError, match="not a saved"):
        se.load(foreign := io.BytesIO(b"x" * 10_000))
    assert foreign.tell() == container.HEADER_BYTES


def with_about(**changes):
    about = About.of(2, {"title": ["T"]}, (0, 1), "k").dump() | changes
    return container.encode(container.decode(GROUPED.to_bytes()) | {"about": about})


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": 1},
        {"facts": {"title": "T"}},
        {"facts": {"title": [1]}},
        {"keys": [{"key": "k", "rows": 1}] * 2},
        {"keys": ["k"]},
        {"time_range": {"first": 1, "last": 0}},
        {"time_range": {"first": 0, "last": 2**62}},
    ],
    ids=str,
)
def test_an_inconsistent_description_is_refused(changes):
    assert se.from_bytes(with_about()) == GROUPED
    with pytest.raises(se.FormatError, match="inconsistent"):
        se.from_bytes(with_about(**changes))


def test_facts_merge_within_their_limit_whatever_their_name():
    many = [str(number) for number in range(MAX_TEXTS)]
    total = se.from_bytes(with_about(facts={"later": many}, keys=[]))
    total.merge(se.from_bytes(with_about(facts={"later": ["new"]}))).save(file := io.BytesIO())
    assert container.decode(file.getvalue())["about"]["facts"] == {"later": [*many[1:], "new"]}
