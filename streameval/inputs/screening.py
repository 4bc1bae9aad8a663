"""Deciding which rows count: ignored labels, missing values and infinities."""

import sys
from collections.abc import Set

import numpy as np

from streameval.arrays import Array, Mask
from streameval.errors import InputError, refusal
from streameval.inputs.batch import Batch
from streameval.inputs.candidates import is_listed, without_padding
from streameval.inputs.column import Column, Label, kind_of
from streameval.inputs.needs import TRUTH, Need, RowOptions, argument_of, is_key
from streameval.kernels.scans import count_outside
from streameval.messages import at_row, fact, keyword, remedy

_MANY_VALUES = 2**16  # from here on, reading memory is the cost, and the kernel does it faster


def screen(
    batch: Batch, options: RowOptions, needs: Set[Need], unscanned: Set[str] = frozenset()
) -> Batch:
    """Return the rows that count, free of missing values, or raise for the first bad one.

    The caller answers for NaN and infinities in the `unscanned` arguments.
    """
    if Need.CANDIDATES in needs:
        batch, left_out = without_padding(batch, options)
    else:
        left_out = _ignored(batch, options.ignore_label, needs)
    suspects = [
        name
        for name, column in batch.columns.items()
        if not is_key(name)
        and (column.absent is not None if name in unscanned else not _is_clean(column))
    ]
    for name in suspects:
        missing = _per_row(missing_values(batch.columns[name]))
        if left_out is not None:
            missing = missing & ~left_out
        if options.missing == "raise" and missing.any():
            where = at_row(batch.origin[int(missing.argmax())])
            raise refusal(name, "is missing" + where + remedy(_advice_on_missing(name, needs)))
        left_out = missing if left_out is None else left_out | missing
    if left_out is not None and left_out.any():
        kept = np.flatnonzero(~left_out)
        first_row = batch.origin[0]
        batch = batch[kept]
        batch.origin = first_row + kept
    for name in suspects:
        batch.columns[name].absent = None
        _refuse_infinities(batch, name, needs)
    return batch


def _advice_on_missing(name: str, needs: Set[Need]) -> str:
    skip = "pass " + keyword("missing=", '"skip"')
    if Need.CANDIDATES not in needs or not is_listed(name):
        return skip + " to leave such rows out"
    # Where NaN is padding, skipping would keep only the longest queries.
    pad = "to leave out just that candidate, give it the relevance -1 and pass "
    return pad + keyword("ignore_label=", -1) + "; to leave out its whole query, " + skip


def missing_values(column: Column) -> Mask:
    """Mark nulls, NaN and NaT."""
    values = column.values
    missing = np.isnan(values) if values.dtype.kind in "fM" else np.zeros(values.shape, bool)
    return missing if column.absent is None else missing | column.absent


def _is_clean(column: Column) -> bool:
    values = column.values
    if column.absent is not None:
        return False
    if values.size > _MANY_VALUES and values.dtype == np.float64 and values.flags.c_contiguous:
        return not count_outside(values.ravel(), -sys.float_info.max, sys.float_info.max)
    return values.dtype.kind not in "fM" or bool(np.isfinite(values).all())


def _per_row(marks: Array) -> Array:
    return marks if marks.ndim == 1 else np.asarray(marks.any(axis=1))


def matches(column: Column, label: Label, parameter: str) -> Mask:
    """Mark the true values that equal a label given as a parameter."""
    if kind_of(label) != column.kind:
        where = keyword("y_true") + ", which holds " + fact(column.kind)
        raise InputError(keyword(f"{parameter}=", repr(label)) + " cannot occur in " + where)
    if column.names is not None:
        return np.array([name == label for name in column.names])[column.values]
    return np.asarray(column.values == np.int64(label))


def _ignored(batch: Batch, label: Label | None, needs: Set[Need]) -> Mask | None:
    if label is None:
        return None
    if not needs & TRUTH:
        problem = " looks at the truth, and nothing here reads one"
        raise InputError(keyword("ignore_label=") + problem + remedy("filter the rows first"))
    truth = batch.columns.get("y_true")
    if truth is None:  # a monitor's predictions, whose labels come later
        return None
    if truth.values.ndim > 1:
        raise InputError(
            "ignore_label= needs one truth a row; " + keyword("y_true") + " has several columns"
        )
    if _is_clean(truth):
        return matches(truth, label, "ignore_label")
    missing = missing_values(truth)  # a lone NaN says nothing of the labels' kind
    return None if missing.all() else matches(truth, label, "ignore_label") & ~missing


def _refuse_infinities(batch: Batch, name: str, needs: Set[Need]) -> None:
    values = batch.columns[name].values
    if values.dtype.kind != "f":
        return
    has_several = values.ndim == 2 or Need.CANDIDATES in needs
    may_be_logits = (
        argument_of(name).has_classes and has_several and Need.PREDICTED_VALUES not in needs
    )
    infinite = np.isposinf(values) if may_be_logits else np.isinf(values)
    if infinite.any():
        batch.refuse(name, infinite, "values must be finite")
