"""The options that settle how files are read, and which of their rows count."""

import io
import os
from collections.abc import Hashable
from dataclasses import dataclass

from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.messages import keyword


@dataclass(frozen=True)
class TextOptions:
    """See `evaluate` for each option."""

    delimiter: str | None = None
    decimal: str = "."
    skip_rows: int = 0
    encoding: str = "utf-8"
    text_labels: bool = False
    escape: str = '"'
    row_names: bool = False
    sheet: str | None = None

    def __post_init__(self) -> None:
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise InputError(
                keyword("delimiter=") + f" takes one character, such as ';', not {mark!r}"
            )
        if self.decimal not in (".", ","):
            raise InputError(keyword("decimal=") + f" takes '.' or ',', not {self.decimal!r}")
        if self.escape not in ('"', "\\"):
            raise InputError(
                keyword("escape=") + f" takes a quote or a backslash, not {self.escape!r}"
            )
        if self.sheet is not None and not isinstance(self.sheet, str):
            raise InputError(keyword("sheet=") + f" takes a sheet's name, not {self.sheet!r}")
        parameters.integer("skip_rows", self.skip_rows, 0)
        parameters.flag("text_labels", self.text_labels)
        parameters.flag("row_names", self.row_names)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError):
            problem = f" takes a name such as 'cp1252' or 'utf-16', not {self.encoding!r}"
            raise InputError(keyword("encoding=") + problem) from None


@dataclass(frozen=True)
class Query:
    """See `evaluate` for each option."""

    join: list[str | os.PathLike[str]] | None = None
    on: list[Hashable] | None = None
    where: str | None = None

    def __post_init__(self) -> None:
        if (self.join is None) != (self.on is None):
            both = keyword("join=") + " and " + keyword("on=")
            raise InputError(both + " go together: the other table, and the id that both have")
        if self.where is not None and not (isinstance(self.where, str) and self.where.strip()):
            problem = f""" takes SQL such as "country = 'FR'", not {self.where!r}"""
            raise InputError(keyword("where=") + problem)
