"""Every public accumulator, with rows to feed it and an independent answer.

Each module here lists its cases in CASES. test_laws.py runs them all.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import streameval as se


@dataclass(frozen=True)
class Case:
    accumulator: se.Accumulator
    rows: Callable  # (generator, n) -> the keyword arguments of update
    reference: Callable | None = None  # takes those arguments by position, and sample_weight=
    weights: tuple = (None, "integer", "fractional")
    tolerance: float = 1e-12

    def __str__(self):
        return f"{self.accumulator._signature()} on {self.rows.__name__}"


def all_cases():
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return [case for module in modules for case in getattr(module, "CASES", ())]


def one_of_each_layout():
    """For tests of how rows reach the states, in which the formula plays no part."""

    def kind(case):
        layout = case.accumulator._layout
        specs = frozenset(
            (type(spec), *map(type, getattr(getattr(spec, "inner", None), "specs", ())))
            for spec in layout.specs
        )
        return specs, layout.safe_range("y_true"), layout.safe_range("y_pred"), case.rows

    return list({kind(case): case for case in all_cases()}.values())
