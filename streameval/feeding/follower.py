"""A result after every row, without emptying the lane each time.

Emptying a lane costs as much for one row as for a thousand. So a follower keeps stand-ins for the
states, steps them through the rows as they come to wait, and has the usual formula read them.
"""

import threading
from collections.abc import Callable
from typing import Any

from streameval.feeding.lane import Lane
from streameval.kernels.gate import COUNT
from streameval.states.bundle import Bundle
from streameval.states.stand_ins import stand_in

LOST = object()
MAX_BEHIND = 32  # rows; past this, the kernels are quicker
_NOT_WHOLE = -2 * MAX_BEHIND  # so that stand-ins left half way through a row are too far behind


def lost() -> Any:
    """Follow nothing."""
    return LOST


class Follower:
    """Stand-ins for states that have taken every row but those in an open lane.

    Attributes
    ----------
    result : callable
        Returns the result with the rows that wait, or LOST once it can no longer tell.
    stop : callable
        Says that the lane or the states are about to change. Hold the lock.
    """

    def __init__(
        self,
        lane: Lane,
        states: Bundle,
        reader: Callable[[Bundle], Callable[[], Any]],
        lock: threading.RLock,
    ) -> None:
        stand_ins, stepper = stand_in(states.layout, states)
        steps, read, head = stepper(lane.live_columns()), reader(stand_ins), lane.head
        done, is_live = 0, True

        def result() -> Any:
            nonlocal done
            with lock:
                row, count = done, head[COUNT]
                if count - row > MAX_BEHIND or not is_live:
                    return LOST
                done = _NOT_WHOLE
                try:
                    while row < count:
                        for step in steps:
                            step(row, 1)
                        row += 1
                except ArithmeticError:
                    return LOST
                done = row
                return read() if is_live else LOST  # a signal handler may have come between

        def stop() -> None:
            nonlocal is_live
            is_live = False

        self.result, self.stop = result, stop
