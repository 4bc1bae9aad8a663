"""What a whole process pays: start-up time and peak memory. Linux only."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import race, report, within

FIRST_RESULTS = {
    "MAE": "se.MAE().update([1, 2], [1, 3])",
    "F1": "se.F1().update([0, 1], [0, 1])",
    "ROC-AUC": "se.ROCAUC().update([0, 1], [0.1, 0.9])",
}
MEMORY = """
import sys, numpy as np, streameval as se

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000

rows, calls = map(int, sys.argv[1:])
random = np.random.default_rng(0)
suite = se.Suite([se.MSE(), se.R2(), se.F1(threshold=0.5), se.ROCAUC()])
y, s = random.integers(0, 2, rows, np.int8), random.random(rows, np.float32)
suite.fresh().update(y[:9], s[:9]).result()
before = peak()
for _ in range(calls):
    suite.update(y, random.random(out=s, dtype=np.float32))
suite.result()
print(peak(), peak() - before)
"""


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, check=True, stdout=subprocess.PIPE
    ).stdout


def start_up():
    for name, call in FIRST_RESULTS.items():
        code = f"import streameval as se; {call}.result()"
        with tempfile.TemporaryDirectory() as cache:
            start = time.perf_counter()
            python(code, NUMBA_CACHE_DIR=cache)
            report(
                f"A new process, nothing compiled, {name}",
                time.perf_counter() - start,
                "<=",
                5,
                " s",
            )
            ours, theirs = race(
                lambda code=code, cache=cache: python(code, NUMBA_CACHE_DIR=cache),
                lambda: python("import sklearn.metrics"),
                seconds=2,
            )
        within(f"A new process, {name}", ours, "importing sklearn.metrics", theirs, 1)


def memory():
    python(MEMORY, 10**6, 1)  # compiling takes memory of its own
    short, long = (float(python(MEMORY, 10**6, calls).split()[0]) for calls in (10, 100))
    report(
        "Peak memory at 10⁸ rows over that at 10⁷",
        long / short,
        "<=",
        1.05,
        detail=f"{long:.0f} MB against {short:.0f} MB",
    )
    added = float(python(MEMORY, 10**8, 1).split()[1])
    report("Memory added by one batch of 10⁸ rows (500 MB)", added, "<=", 50, " MB")


def main():
    start_up()
    memory()


if __name__ == "__main__":
    main()
