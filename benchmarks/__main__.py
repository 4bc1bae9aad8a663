"""Print every speed and memory target. Each part has a process of its own."""

import subprocess
import sys

PARTS = [
    "batch",
    "sizes",
    "large_batches",
    "single_rows",
    "small_batches",
    "training",
    "wrappers",
    "compare",
    "process",
    "ranking",
    "refine",
    "retrieval",
    "silhouette",
    "files",
    "segments",
    "report",
    "monitor",
    "monitor_hosts",
    "dashboard",
]

print("| Work | Measured | Target | | Detail |\n|---|---|---|---|---|", flush=True)
for part in sys.argv[1:] or PARTS:
    subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)
