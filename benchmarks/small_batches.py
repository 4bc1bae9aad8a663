"""Batches on the CPU beside the faster of torcheval and torchmetrics, by every way of passing them.

Each contestant takes an epoch from empty and returns its result. The peers get float32 tensors
ready made, but convert lists and series and detach gradients, as their users would have to.
"""

import warnings

import numpy as np
import torch

from benchmarks.everyday import OPTIONS, columns_of, loop, ratio, timed, updating
from benchmarks.harness import spread
from benchmarks.peers import WITH_TORCH
from tests.registry import rows
from tests.registry.styles import BATCH_STYLES, calls

CALLS_BY_SIZE = {1: 600, 32: 600, 256: 400, 4096: 150}
CONVERSIONS = {
    "lists": "metric.tensor({})",
    "series": "metric.tensor(np.asarray({}))",
    "tensors with gradients": "{}.detach()",
}
WEIGHTED = {"Mean() on losses": "weight", "MSE() on regression": "sample_weight"}


def peer_loop(make, sequence, conversion="{}", weight=None):
    def made():
        metric = make()
        metric.tensor = torch.tensor
        return metric

    passed = [conversion.format(name) for name in ("y_pred", "y_true") if name in sequence[0]]
    passed += [f"{weight}=sample_weight"] * bool(weight)
    return loop(made, sequence, f"metric.update({', '.join(passed)})", "return metric.compute()")


def beside_peers(name, case, makers, size):
    columns = {
        argument: column[: size * CALLS_BY_SIZE[size]].astype(
            int if column.dtype == bool else column.dtype
        )
        for argument, column in columns_of(case.rows, 4096 * CALLS_BY_SIZE[4096]).items()
    }
    styles = {
        style: calls(columns, style, size) for style in BATCH_STYLES if "reversed" not in style
    }
    if size == 1 and all(column.ndim == 1 for column in columns.values()):
        styles["0-d tensors"] = calls(columns, "0-d tensors")
    peers = {"tensors": [peer_loop(make, styles["tensors"]) for make in makers]}
    for style, conversion in CONVERSIONS.items():
        peers[style] = [peer_loop(make, styles[style], conversion) for make in makers[:1]]
    if weight := WEIGHTED.get(name):
        weights = rows.weights(np.random.default_rng(0), len(columns["y_true"]), "fractional")
        styles["weights"] = calls(columns | {"sample_weight": weights}, "tensors", size)
        peers["weights"] = [peer_loop(makers[0], styles["weights"], weight=weight)]
    ours = {
        style: loop(
            case.accumulator.fresh, sequence, updating(sequence[0]), "return metric.result()"
        )
        for style, sequence in styles.items()
    }
    # The peers count an undefined score as 0.
    if isinstance(answer := ours["tensors"](), float) and "=nan" not in str(case):
        for peer in peers["tensors"]:
            np.testing.assert_allclose(answer, float(peer()), rtol=5e-3, atol=1e-4, err_msg=name)
    runs = [*ours.values(), *(run for some in peers.values() for run in some)]
    seconds, found = dict(zip(runs, timed(*runs), strict=True)), {}
    for style, run in ours.items():
        best = min(seconds[peer] for peer in peers.get(style, peers["tensors"]))
        found |= ratio(f"{name}, {size} rows, {style}", seconds[run], best, CALLS_BY_SIZE[size])
    return {name: 1 / slowness for name, slowness in found.items()}


def main():
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    found = {size: {} for size in CALLS_BY_SIZE}
    for name, case, makers in sorted(WITH_TORCH, key=lambda entry: entry[1].rows.__name__):
        for size in CALLS_BY_SIZE if OPTIONS.k in name else ():
            found[size] |= beside_peers(name, case, makers, size)
    for size, speeds in found.items():
        spread(f"CPU batches of {size:,}: speed over the faster peer", speeds, None, None, ">=")
    everything = {name: speed for speeds in found.values() for name, speed in speeds.items()}
    spread("CPU batches: speed over the faster peer", everything, 3, 1, ">=")


if __name__ == "__main__":
    main()
