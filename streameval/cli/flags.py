"""Flags that several commands share."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.errors import InputError
from streameval.sources.options import TextOptions

COLUMNS, METRICS, TEXT, OUTPUT = "Columns", "Metrics", "Text files and workbooks", "Output"
CALENDAR, ROWS, SEGMENTS, GATES = "Calendar", "Rows", "Groups and windows", "Gates"


class Format(StrEnum):
    """How results are printed."""

    TABLE = auto()
    JSON = auto()
    CSV = auto()


def flag(name: str, panel: str, metavar: str | None, text: str, **more: Any) -> Any:
    """Declare an option in a panel of the help."""
    return typer.Option(*name.split(), help=text, metavar=metavar, rich_help_panel=panel, **more)


Text = str | None
Texts = list[str] | None
Metrics = Annotated[
    list[str] | None,
    flag("--metric -m", METRICS, "METRIC", "Such as mae or f1:average=macro. Repeat for more."),
]
PosLabel = Annotated[
    str | None, flag("--pos-label", METRICS, "LABEL", "The positive label, if it is not 1.")
]
Threshold = Annotated[
    float | None, flag("--threshold", METRICS, "X", "Predict positive where score >= X.")
]
Classes = Annotated[
    str | None, flag("--classes", METRICS, "LABEL,...", "The class of each score column.")
]
Delimiter = Annotated[
    str | None, flag("--delimiter", TEXT, "CHAR", "Between cells, if the header does not show it.")
]
Decimal = Annotated[str, flag("--decimal", TEXT, "CHAR", "The decimal mark: a point or a comma.")]
SkipRows = Annotated[int, flag("--skip-rows", TEXT, "N", "Lines to pass over first.", min=0)]
Encoding = Annotated[str, flag("--encoding", TEXT, "NAME", "Such as cp1252 or utf-16.")]
TextLabels = Annotated[
    bool, flag("--text-labels", TEXT, None, "Keep labels as text even if they look like numbers.")
]
Timezone = Annotated[
    str | None, flag("--timezone", CALENDAR, "ZONE", "Whose days and months; UTC unless given.")
]
Origin = Annotated[
    str | None, flag("--origin", CALENDAR, "TIME", "When any one window starts, such as a Monday.")
]
Title = Annotated[str | None, flag("--title", OUTPUT, "TEXT", "For the table, page and state.")]
Escape = Annotated[
    str, flag("--escape", TEXT, "CHAR", "Before a quote in a quoted cell: a quote or a backslash.")
]
RowNames = Annotated[
    bool, flag("--row-names", TEXT, None, "Rows start with a cell that the header lacks, as in R.")
]
Sheet = Annotated[
    str | None, flag("--sheet", TEXT, "NAME", "Of a workbook, if several have the columns.")
]
Unit = Annotated[
    Texts, flag("--unit", COLUMNS, "NAME,...", "Rows that belong together, such as one user's.")
]
TimeUnit = Annotated[
    str, flag("--time-unit", COLUMNS, "UNIT", "Of times that are numbers: s, ms, us or ns.")
]
OutputFormat = Annotated[Format, flag("--format", OUTPUT, None, "How to print the results.")]
Intervals = Annotated[
    bool, flag("--intervals", OUTPUT, None, "Also print each result's 95% confidence interval.")
]
Refine = Annotated[
    bool, flag("--refine", METRICS, None, "Read again until ROC-AUC and its kin are within 0.001.")
]
Html = Annotated[
    Path | None, flag("--html", OUTPUT, "PATH", "Also write a report, as one page with plots.")
]


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses of flags, which Typer then sees one by one."""
    flat = list(_flags_of(command))

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        _call(command, given)

    gathering.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in flat}
    return gathering


def _flags_of(taker: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for each in inspect.signature(taker).parameters.values():
        if _is_set(each):
            yield from _flags_of(each.annotation)
        else:
            yield each.replace(kind=each.KEYWORD_ONLY)


def _call(taker: Callable[..., Any], given: dict[str, Any]) -> Any:
    def value(each: inspect.Parameter) -> Any:
        return _call(each.annotation, given) if _is_set(each) else given[each.name]

    return taker(**{name: value(p) for name, p in inspect.signature(taker).parameters.items()})


def _is_set(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def text_options(delimiter: str | None, *others: Any) -> TextOptions:
    """Gather the flags for text files. A tab is hard to type, so it has two spellings."""
    return TextOptions("\t" if delimiter in ("tab", r"\t") else delimiter, *others)


def split_names(option: str) -> list[str]:
    """Read a list of names. A backslash keeps a comma in a name."""
    return [part.replace("\\,", ",") for part in re.split(r"(?<!\\),", option)]


def column_names(options: list[str] | None) -> str | list[str] | None:
    """Read a flag that may be repeated or hold a list."""
    names = [name for option in options or () for name in split_names(option)]
    return names[0] if len(names) == 1 else names or None


def key_columns(options: list[str] | None, names: Sequence[str] = ()) -> list[str | int]:
    """Read columns of a group key. A number is a position, unless it is among the names."""
    texts = [text for option in options or () for text in split_names(option)]
    return [int(text) if text.isdecimal() and text not in names else text for text in texts]


def check_output(path: Path | None, inputs: list[str]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that holds the input."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}")
    if path.is_file() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise InputError(f"{path} is an input, and writing it would destroy it")
