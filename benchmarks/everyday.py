"""What the benchmarks of everyday calls share. `-k TEXT` picks cases, and `-v` prints each."""

import argparse
import functools
import time

import numpy as np

from benchmarks.harness import duration, race

_parser = argparse.ArgumentParser()
_parser.add_argument("-k", default="")
_parser.add_argument("parts", nargs="*")
_parser.add_argument("-v", action="store_true")
OPTIONS = _parser.parse_args()


@functools.lru_cache(1)
def columns_of(rows, n):
    """Some makers round their scores, which would make ranking easier than it is."""
    drawn = (rows(np.random.default_rng(seed), n) for seed in range(8))
    return max(drawn, key=lambda columns: len(np.unique([*columns.values()][-1][:1000])))


def loop(make, calls, statement, ending="pass"):
    """Compile a loop for each contestant, as a user's would be: Python specialises call sites.

    The statement finds a call's arguments under their names. The loop starts from an empty metric.
    """
    names = ", ".join(calls[0])
    source = f"def run():\n metric = make()\n for {names}, in calls: {statement}\n {ending}"
    namespace = {"make": make, "calls": [tuple(call.values()) for call in calls], "np": np}
    exec(source, namespace)
    return namespace["run"]


def updating(call):
    """Return our statement for calls like this one."""
    passed = (name if name in ("y_true", "y_pred") else f"{name}={name}" for name in call)
    return f"metric.update({', '.join(passed)})"


def timed(*contestants):
    return race(*contestants, seconds=0.05, clock=time.process_time)


def ratio(name, ours, theirs, calls):
    if OPTIONS.v:
        times = f"{duration(ours / calls)} against {duration(theirs / calls)}"
        print(f"{ours / theirs:7.2f}  {name}: {times}", flush=True)
    return {name: ours / theirs}
