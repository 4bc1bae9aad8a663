"""Speed and memory beside the peers. Run one part with `python -m benchmarks.<part>`."""

import os

# Before any library starts its pool: every figure is for one thread unless it says otherwise.
for pool in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "RAYON_NUM", "POLARS_MAX"):
    os.environ.setdefault(f"{pool}_THREADS", "1")
