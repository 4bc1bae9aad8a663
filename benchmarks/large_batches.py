"""One large call of every metric that sums or counts, over the cost of reading its input.

The cases are those of the test registry, and per-class scores of other types and widths.
Arguments pick the cases that contain them, and -v prints each case.
"""

import argparse
import time
import warnings
from functools import cache, partial

import numba
import numpy as np
import pyarrow as pa

import streameval as se
from benchmarks.harness import duration, race, report, spread
from streameval.states.sums import forecasts, losses, soft
from tests.registry import all_cases

INPUT_BYTES = 2**26  # past the processor's caches
SUMS_AND_COUNTS = {
    *("tally", "sums", "calibration", "maxima", "moments"),
    *("pairs", "ranks", "column_outcomes", "row_outcomes"),
}
LOGARITHMS = (forecasts.Surprise, soft.SoftSurprise, losses.SquaredLogError, losses.Deviance)


@numba.njit
def read_only(buffers):
    """Read the halves of a buffer side by side, as memory serves two streams faster than one."""
    mixed = 0
    for words in buffers:
        front, back = words[: (words.size + 1) // 2], words[words.size // 2 :]
        for i in range(front.size):
            mixed ^= front[i] ^ back[i]
    return mixed


def words_of(columns):
    """Return all the memory of the columns."""
    buffers = []
    for column in columns.values():
        buffers += column.buffers()[1:] if isinstance(column, pa.Array) else [column]
    views = [memoryview(part).toreadonly() for part in buffers]
    return tuple(np.frombuffer(view, np.int64, view.nbytes // 8) for view in views)


@cache
def class_scores(width, dtype, from_logits):
    def rows(random, n):
        scores = random.standard_normal((n, width), dtype)
        if not from_logits:
            scores = np.exp(scores)
            scores /= scores.sum(axis=1, keepdims=True)
        return {"y_true": random.integers(0, width, n), "y_pred": scores}

    rows.__name__ = f"{width} {dtype.__name__} {'logits' if from_logits else 'probabilities'}"
    return rows


def all_work():
    """Yield each metric with its kind of rows."""
    for case in all_cases():
        yield case.accumulator, case.rows
    for width, dtype in [(10, np.float32), (1000, np.float32), (100, np.float64)]:
        for metric in (se.Accuracy(), se.TopKAccuracy(k=5)):
            yield metric, class_scores(width, dtype, True)
        for metric in (se.LogLoss, se.BrierScore, se.CalibrationError):
            for from_logits in (False, True):
                yield metric(from_logits=from_logits), class_scores(width, dtype, from_logits)


def distinct_work():
    """Return the metrics by their kind of rows. Of those with the same states, one is enough."""
    by_rows = {}
    for metric, rows in all_work():
        specs = metric._layout.specs
        if {spec.kind for spec in specs} <= SUMS_AND_COUNTS:
            by_rows.setdefault(rows, {}).setdefault(specs, metric)
    return {rows: list(metrics.values()) for rows, metrics in by_rows.items()}


def takes_logarithm(metric):
    """Tell whether each row costs a logarithm, an exponential or a power."""
    terms = [term for spec in metric._layout.specs for term in getattr(spec, "terms", ())]
    return any(meaning.from_logits for meaning in metric._layout.meanings) or any(
        isinstance(getattr(term, "term", term), LOGARITHMS) for term in terms
    )


def draw(rows, size):
    """Return columns, with text in Arrow arrays."""
    return {
        name: pa.array(column.tolist()) if column.dtype.kind == "U" else column.copy("C")
        for name, column in rows(np.random.default_rng(0), size).items()
    }


def draw_large(rows):
    row_bytes = sum(words.nbytes for words in words_of(draw(rows, 1000))) / 1000
    return draw(rows, int(INPUT_BYTES / row_bytes))


def score(metric, columns):
    return metric.fresh().update(**columns).result()


def main(wanted, verbose):
    warnings.simplefilter("ignore", se.MetricWarning)
    ratios, plain = {}, {}
    for rows, metrics in distinct_work().items():
        columns = None
        for metric in metrics:
            work = f"{metric._signature()} on {rows.__name__}"
            if wanted and not any(part in work for part in wanted):
                continue
            columns = columns or draw_large(rows)
            contestants = partial(score, metric, columns), partial(read_only, words_of(columns))
            ours, reading = race(*contestants, seconds=0.05, clock=time.thread_time)
            ratios[work] = ours / reading
            if not takes_logarithm(metric):
                plain[work] = ratios[work]
            if verbose:
                detail = f"{duration(ours)} against {duration(reading)}"
                report(f"{work}: time over the floor", ratios[work], "<=", None, detail=detail)
    work = "Large batches of sums and counts, time over the floor"
    spread(work, ratios, 4, None)
    if plain:
        spread(f"{work}, without a logarithm or power", plain, None, 12)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wanted", nargs="*")
    parser.add_argument("-v", "--verbose", action="store_true")
    main(**vars(parser.parse_args()))
