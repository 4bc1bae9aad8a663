import pytest

from streameval import accumulator
from streameval.compose import groups


@pytest.fixture(autouse=True)
def free_shared_locks():
    """A trace function can raise between a `with` block's end and its exit, where no signal can.

    A lock of the whole process that stayed held would stop the threads of later tests.
    """
    yield
    for lock in (groups._sharing, accumulator._MERGING_KEYS):
        lock._at_fork_reinit()
