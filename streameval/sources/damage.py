"""What a library says about a bad file, as one line that names the cause.

DuckDB gives its causes only as text. Each phrase matched here has a test that fails if it changes.
"""

import contextlib
import csv
import re
import zlib
from collections.abc import Iterator

import duckdb
import pyarrow as pa

from streameval.errors import InputError, located
from streameval.messages import keyword, message_of, remedy
from streameval.sources.columns import quoted
from streameval.sources.paths import FORMATS_READ, File

MAX_LINE_BYTES = 2_000_000  # DuckDB's own limit
_ENCODING_HINT = (
    "pass its encoding, such as "
    + keyword("encoding=", "'cp1252'")
    + " or "
    + keyword("encoding=", "'utf-16'")
)
_ESCAPE_HINT = 'if a quote in a cell is written \\", as by Spark and R, pass ' + keyword(
    "escape=", "'\\'"
)
NOT_TEXT = f"it is not UTF-8 text, Parquet or gzip; {FORMATS_READ}"
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1a]")


class Untidy(InputError):
    """A CSV file may have mixed line ends or a line of spaces, which DuckDB refuses."""


@contextlib.contextmanager
def blaming(file: File) -> Iterator[None]:
    """Turn whatever a library says about a bad file into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise type(error)(message_of(located(file.name, error))) from None
    except UnicodeError as error:
        raise located(file.name, not_text(file, error)) from None
    except (duckdb.Error, pa.ArrowException, OSError, EOFError, zlib.error, csv.Error) as error:
        if isinstance(error, PermissionError | FileNotFoundError | MemoryError):
            raise
        raise located(file.name, summary(str(error))) from None


def not_text(file: File, error: UnicodeError | None = None) -> str:
    """Say that a file is in another encoding, or if it holds what no text does, another format."""
    with file.open() as content:
        start = content.read(4096)
    if _CONTROL_BYTE.search(start) and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return NOT_TEXT
    if not isinstance(error, UnicodeDecodeError):
        return NOT_TEXT + remedy("if it is text, " + _ENCODING_HINT)
    value = error.object[max(0, error.start - 12) : error.end]
    return f"it is not {error.encoding} at {value!r}" + remedy(_ENCODING_HINT)


def may_be_untidy(message: str) -> bool:
    """Tell whether DuckDB might take the file with even line ends and no line of spaces."""
    return bool(re.search(r"invalid state|Original Line:\s*\nExpected", message))


def summary(message: str) -> str:
    """Put a library's message in one line."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if not line:
        reason = message.strip().partition("\n")[0]
        if "invalid state" in reason:
            problem = "a quoted cell is malformed; inside one, a quote is written twice"
            return problem + remedy(_ESCAPE_HINT)
        return damaged(re.sub(r'^[\w ]+ Error: | in file ".*"', "", reason).strip())
    where = f"line {int(line[1]):,}"
    if "Invalid unicode" in message:
        return f"{where} is not UTF-8" + remedy(_ENCODING_HINT)
    if text := re.search(r"Original Line: ?\s?(.*)", message):
        where += f", {quoted(text[1].rstrip())},"
    if text and '\\"' in text[1]:
        return f"{where} has a quote that does not close its cell" + remedy(_ESCAPE_HINT)
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        amount = "fewer" if int(counts[2]) < int(counts[1]) else "more"
        return (
            f"{where} has {amount} cells than the header's {counts[1]}; "
            "the file is cut short or damaged, or needs another " + keyword("delimiter=")
        )
    if "unterminated quote" in message:
        return f"{where} has a quote that does not close its cell"
    return f"{where} is longer than {MAX_LINE_BYTES:,} bytes, or damaged"


def damaged(reason: str) -> str:
    """Say that a file cannot be read, with a library's reason."""
    return f"it is cut short, damaged or in another format ({reason[:300]})"


def sql_problem(error: Exception) -> str:
    """Return DuckDB's reason for refusing a statement, without its picture of the statement."""
    return str(error).strip().partition("\n")[0][:300]
