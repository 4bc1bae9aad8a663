"""The ways in which people pass rows. Each turns a slice of a column into an argument."""

import numpy as np


def _single(values):
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def _tensor(values):
    import torch

    return torch.from_numpy(_single(values).copy()) if values.dtype.kind != "U" else values.tolist()


def _with_gradient(values):
    tensor = _tensor(values)
    return tensor.requires_grad_() * 1 if values.dtype.kind == "f" else tensor


def _series(values):
    import pandas as pd

    return pd.Series(values) if values.ndim == 1 else values


def _lone(convert):
    """A row of several values has no scalar, and goes as a batch of one."""
    return lambda values: convert(values)[0] if values.ndim == 1 else convert(values)


def _mapping(values):
    return values.item() if values.ndim == 1 else dict(enumerate(values[0].tolist()))


ROW_STYLES = {
    "Python scalars": _lone(np.ndarray.tolist),
    "NumPy scalars": _lone(np.array),
    "float32 scalars": _lone(_single),
    "0-d arrays": lambda values: np.array(values[0] if values.ndim == 1 else values),
    "0-d tensors": _lone(_tensor),
    "mappings": _mapping,
}
BATCH_STYLES = {
    "lists": np.ndarray.tolist,
    "arrays": np.array,
    "float32 arrays": _single,
    "strided arrays": lambda values: values.repeat(2, axis=0)[::2],
    "reversed arrays": lambda values: np.asfortranarray(values[::-1])[::-1],
    "series": _series,
    "tensors": _tensor,
    "(n, 1) tensors": lambda values: _tensor(values.reshape(len(values), -1)),
    "tensors with gradients": _with_gradient,
}
STYLES = ROW_STYLES | BATCH_STYLES
_PLAIN = {"group", "time", "unit", "sample_weight"}


def calls(columns, style, size=1):
    """Cut columns into the keyword arguments of calls of `size` rows."""
    convert = STYLES[style]
    flat = BATCH_STYLES["tensors"] if style == "(n, 1) tensors" else convert

    def styled(name, column):
        if models := column.dtype.names:
            return {model: convert(np.array(column[model])) for model in models}
        return (flat if name in _PLAIN else convert)(column)

    rows = len(next(iter(columns.values())))
    return [
        {
            name: styled(name, column[start : start + size])
            for name, column in columns.items()
            if column is not None
        }
        for start in range(0, rows, size)
    ]
