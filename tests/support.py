import importlib
import math
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
IN_CI = bool(os.environ.get("CI"))  # where nothing may skip, and the long sweeps run whole


def _unavailable(name):
    if IN_CI:
        pytest.fail(f"{name} is missing, and CI runs every integration", pytrace=False)
    pytest.skip(f"{name} is not installed", allow_module_level=True)


def require(module):
    """Import an optional package. Without it the test skips, or in CI fails."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        _unavailable(module)


def require_program(name):
    """Return a program's path. Without it the test skips, or in CI fails."""
    return shutil.which(name) or _unavailable(name)


def assert_close(got, expected, tolerance=1e-12):
    """Compare numbers, arrays, and dicts and tuples of them. NaN equals NaN."""
    if isinstance(expected, Mapping):
        got = got.to_dict() if hasattr(got, "to_dict") else got
        assert list(got) == list(expected)
        for key in expected:
            assert_close(got[key], expected[key], tolerance)
    elif isinstance(expected, tuple):
        for part, wanted in zip(got, expected, strict=True):
            assert_close(part, wanted, tolerance)
    else:
        assert np.shape(got) == np.shape(expected)
        np.testing.assert_allclose(np.asarray(got), expected, rtol=tolerance, atol=tolerance)


def in_chunks(metric, *columns, size=7, **named):
    """Feed a fresh accumulator `size` rows at a time."""
    metric = metric.fresh()
    for chunk in range(math.ceil(len(columns[0]) / size)):
        rows = slice(chunk * size, (chunk + 1) * size)
        metric.update(*(c[rows] for c in columns), **{k: c[rows] for k, c in named.items()})
    return metric


def in_shards(metric, *columns, shards=3, **named):
    """Deal the rows out to fresh accumulators, and merge those."""
    parts = (
        metric.fresh().update(
            *(c[shard::shards] for c in columns), **{k: c[shard::shards] for k, c in named.items()}
        )
        for shard in range(shards)
    )
    return metric.fresh().merge(*parts)
