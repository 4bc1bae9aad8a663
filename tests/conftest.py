import signal

import pytest
from hypothesis import HealthCheck, settings

from streameval.feeding import lanes
from tests.support import require

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
lanes._CALLS_BEFORE_ANY_LANE = 0  # so that no test depends on those before it
# A shell starts background jobs with Ctrl-C ignored, and their children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """A device whose tensors are staged. CPU tensors are made to take the path of CUDA's."""
    torch = require("torch")
    if request.param == "cpu":
        monkeypatch.setattr("streameval.feeding.store.is_on_gpu", torch.is_tensor)
    elif not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param
