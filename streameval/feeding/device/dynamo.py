"""Keeping `torch.compile` out of accumulators, at no cost to other calls.

Dynamo cannot trace locks and kernels. `torch.compiler.disable` would stop it, but that imports
torch and slows each call. So methods get the two marks that say the same: one on the function,
which ends the graph at a call, and one on its code, which then runs as plain Python with all that
it calls. The second needs torch, and waits until somebody imports Dynamo.
"""

import sys
from types import FunctionType
from typing import TypeVar

C = TypeVar("C", bound=type)

_DYNAMO = "torch._dynamo"
_REASON = "streameval's accumulators run between graphs, so they cannot be in a fullgraph"
_unmarked: list[FunctionType] = []


def untraced(cls: C) -> C:
    """Have the methods and properties that a class defines run outside compiled graphs."""
    for member in vars(cls).values():
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, FunctionType):
            vars(function).update(_torchdynamo_disable=True, _torchdynamo_disable_msg=_REASON)
            _unmarked.append(function)
    if _DYNAMO in sys.modules:
        _mark_code()
    return cls


def _mark_code() -> None:
    try:
        frames = sys.modules["torch"]._C._dynamo.eval_frame
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        while _unmarked:
            frames.set_code_exec_strategy(_unmarked.pop().__code__, skip)
    except (KeyError, AttributeError):
        pass  # PyTorch before 2.7, where the caller must use `torch.compiler.disable`


class _ImportWatcher:
    """A finder that finds nothing, and only sees Dynamo's import begin."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name == _DYNAMO:
            _mark_code()


sys.meta_path.insert(0, _ImportWatcher())
