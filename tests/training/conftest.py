import pytest

from tests.support import require


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """A device whose tensors are staged. CPU tensors are made to take the path of CUDA's."""
    torch = require("torch")
    if request.param == "cpu":
        monkeypatch.setattr("streameval.states.store.is_on_gpu", torch.is_tensor)
    elif not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param
