"""One process's queued calls, and the thread that writes them.

The thread is no daemon, and lives only while there are rows. Python therefore waits for it at
exit, even in a worker of `multiprocessing`, which runs no `atexit` function.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from streameval.errors import FormatError, StoreError
from streameval.inputs import parameters
from streameval.monitor.buffer.calls import ROWS_A_WRITE, Call, in_writes
from streameval.monitor.log import logger

_GLANCE = 0.1  # seconds between looks at whether the program is ending
_LONGEST_PAUSE = 2.0
_THREAD = "streameval-buffer"
_WHEN_FULL = {"drop": "dropped", "raise": "refused", "block": "blocked"}
_COUNTS = ("queued", "written", "rejected", *_WHEN_FULL.values(), "retries")


@dataclass(frozen=True)
class Options:
    """The arguments of `Monitor.buffered`."""

    max_rows: int
    when_full: str
    interval: float
    timeout: float

    @staticmethod
    def checked(max_rows: int, when_full: str, interval: float, timeout: float) -> "Options":
        """Refuse bad arguments."""
        return Options(
            parameters.integer("max_rows", max_rows, 1),
            parameters.choice("when_full", when_full, *_WHEN_FULL),
            parameters.number("interval", interval, 0, 86_400),
            parameters.number("timeout", timeout, 0, 86_400),
        )


class Queue:
    """`write` stores calls as one, or raises. `learn` is called after each round of writes."""

    def __init__(
        self,
        options: Options,
        has_models: bool,
        write: Callable[[Sequence[Call]], object],
        learn: Callable[[], object],
    ) -> None:
        self._options, self._has_models = options, has_models
        self._write, self._learn = write, learn
        self._enough = min(ROWS_A_WRITE, options.max_rows // 2)
        self._lock = threading.RLock()  # a signal's handler may flush in the middle of a call
        self._changed = threading.Condition(self._lock)
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._calls: list[Call] = []
        # Rows so far: put in, taken up by the thread, and in rounds that it has finished.
        self._put = self._taken = self._finished = 0
        self._is_running = self._is_wanted = self._is_exiting = False
        self._writes: list[list[Call]] = []  # the rest of this round, last first
        self._outage: Exception | None = None
        self._told_dropped = 0

    def counts(self) -> dict[str, int]:
        """Return what has become of the rows."""
        with self._lock:
            return dict(self._counts)

    def put(self, call: Call) -> bool:
        """Queue a call, and tell whether there was room."""
        with self._lock:
            if not self._has_room(call) and not self._make_room(call):
                return False
            if self._is_exiting and threading.current_thread().daemon:  # or exit would never come
                self._counts["dropped"] += call.size
                return False
            self._calls.append(call)
            self._put += call.size
            self._counts["queued"] += call.size
            if self._put - self._taken >= self._enough and not self._is_wanted:
                self._hurry()
            if self._is_running:
                return True
        self._start()
        return True

    def flush(self) -> None:
        """Wait for the rows that are queued now."""
        with self._lock:
            if (target := self._put) == self._finished:
                return
            self._hurry()
        self._start()
        with self._lock:
            if not self._changed.wait_for(lambda: self._finished >= target, self._options.timeout):
                raise self._stuck(f"are still queued after {self._options.timeout:g} s")

    def _has_room(self, call: Call) -> bool:
        return self._counts["queued"] + call.size <= self._options.max_rows

    def _make_room(self, call: Call) -> bool:
        choice, counts = self._options.when_full, self._counts
        counts[_WHEN_FULL[choice]] += call.size
        if choice == "drop":
            return False
        if choice == "block":
            self._hurry()
            if self._changed.wait_for(lambda: self._has_room(call), self._options.timeout):
                return True
            counts["refused"] += call.size
        raise self._stuck("fill the buffer, so this call was not taken")

    def _stuck(self, problem: str) -> StoreError:
        cause = f"; the last write failed: {self._outage}" if self._outage else ""
        return StoreError(f"{self._counts['queued']:,} row(s) {problem}{cause}")

    def _hurry(self) -> None:
        self._is_wanted = True
        self._changed.notify_all()

    def _start(self) -> None:
        with self._lock:
            if self._is_running:
                return
            self._is_running = True
        main = threading.main_thread()
        if main.is_alive() or threading.current_thread() is not main:
            try:
                threading.Thread(target=self._run, name=_THREAD, daemon=False).start()
            except RuntimeError:  # no thread can start
                self._is_wanted = True
            else:
                return
        self._run()  # in an atexit function, after which Python waits for no thread

    def _run(self) -> None:
        while self._take() and self._write_round():
            pass

    def _take(self) -> bool:
        """Wait for the next round, or tell that there is none and that this thread has ended."""
        due = time.monotonic() + self._options.interval
        with self._lock:
            while not (self._is_wanted or self._ends()) and (left := due - time.monotonic()) > 0:
                self._changed.wait(min(left, _GLANCE))
            self._is_wanted = False
            if not self._counts["queued"]:
                self._is_running, self._finished = False, self._put
                self._changed.notify_all()
                return False
            calls, self._calls, self._taken = self._calls, [], self._put
        self._writes[:0] = in_writes(calls, self._has_models)[::-1]
        return True

    def _ends(self) -> bool:
        """A server may outlive the main thread, so look for any that keeps the program going."""
        self._is_exiting = not threading.main_thread().is_alive() and not any(
            not each.daemon and each.name != _THREAD and each.is_alive()
            for each in threading.enumerate()
        )
        return self._is_exiting

    def _write_round(self) -> bool:
        """Write what was taken, however long the store is away, unless the program is ending."""
        pause, give_up = _GLANCE / 2, None
        while self._writes:
            try:
                self._write_next()
            except (StoreError, FormatError) as error:
                if not self._outage:
                    logger.warning("a buffer cannot write, and keeps trying: %s", error)
                self._outage = error
                self._count(retries=1)
                if self._ends():
                    give_up = give_up or time.monotonic() + self._options.timeout
                    if time.monotonic() >= give_up:
                        logger.error("%s", self._stuck("are lost, as the program is ending"))
                        self._is_running = False
                        return False
                time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
            if (dropped := self._counts["dropped"]) > self._told_dropped:
                self._told_dropped = dropped
                logger.warning("a buffer was full, and has dropped %d row(s) so far", dropped)
        self._learn()
        with self._lock:
            self._finished = self._taken
            self._changed.notify_all()
        return True

    def _write_next(self) -> None:
        calls = self._writes[-1]
        size = sum(call.size for call in calls)
        try:
            self._write(calls)
        except (StoreError, FormatError):
            raise
        except (Exception, SystemExit) as error:  # one call must not stop the others
            if middle := len(calls) // 2:
                self._writes[-1:] = calls[middle:], calls[:middle]
                return
            logger.error("the store refused %d buffered row(s): %s", size, error)
            self._count(queued=-size, rejected=size)
        else:
            if self._outage:
                logger.info("a buffer writes again")
            self._outage = None
            self._count(queued=-size, written=size)
        self._writes.pop()

    def _count(self, **changes: int) -> None:
        with self._lock:
            for name, change in changes.items():
                self._counts[name] += change
            self._changed.notify_all()
