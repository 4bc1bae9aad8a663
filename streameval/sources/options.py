"""The options that settle how a text file is read."""

import io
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

    def __post_init__(self) -> None:
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise InputError(
                keyword("delimiter=") + f" takes one character, such as ';', not {mark!r}"
            )
        if self.decimal not in (".", ","):
            raise InputError(keyword("decimal=") + f" takes '.' or ',', not {self.decimal!r}")
        parameters.integer("skip_rows", self.skip_rows, 0)
        parameters.flag("text_labels", self.text_labels)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError):
            problem = f" takes a name such as 'cp1252' or 'utf-16', not {self.encoding!r}"
            raise InputError(keyword("encoding=") + problem) from None
