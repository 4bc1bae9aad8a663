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


def follow(
    lane: Lane, states: Bundle, reader: Callable[[Bundle], Callable[[], Any]], lock: threading.RLock
) -> Callable[[], Any]:
    """Return a function for the result of states together with the rows of an empty, open lane.

    It gives LOST once it can no longer tell, as after the lane is shut.
    """
    done, is_live = 0, True

    def stop() -> None:
        nonlocal is_live
        is_live = False

    lane.when_shut = stop
    stand_ins, stepper = stand_in(states.layout, states)
    steps, read, head = stepper(lane.live_columns()), reader(stand_ins), lane.head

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

    return result
