"""Folders in which a log, and not the listing, says which files are the table."""

import glob
import json
import os
from pathlib import Path
from urllib.parse import unquote

from streameval.errors import InputError

_MARKS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/[v0-9]*.metadata.json*": "an Iceberg",
    "snapshot/snapshot-[0-9]*": "a Paimon",
}


def current(files: list[str]) -> list[str]:
    """Leave out the files that a streaming sink never committed, and refuse other tables' files."""
    parents = {file: Path(file).resolve().parents for file in files}
    sinks = {}
    for folder in {folder for folders in parents.values() for folder in folders}:
        for mark, kind in _MARKS.items():
            if next(glob.iglob(mark, root_dir=folder), None):  # noqa: PTH207 (Path raises where it may not look)
                raise InputError(
                    f"{folder} is {kind} table, whose files include deleted rows; "
                    "open it with its own library and evaluate the frame"
                )
        if os.path.isdir(log := folder / "_spark_metadata"):  # noqa: PTH112
            sinks[folder] = _committed(log)
    return [
        file
        for file in files
        if all(Path(file).name in names for sink, names in sinks.items() if sink in parents[file])
    ]


def _committed(log: Path) -> set[str]:
    """Return the names in the log of Spark's file sink. They are unique, and the table may move.

    The log has a file for each batch, and now and then one that sums up all so far.
    """
    batches = {int(path.stem): path for path in log.iterdir() if path.stem.isdecimal()}
    first = max((n for n, path in batches.items() if path.suffix == ".compact"), default=0)
    actions = {}
    try:
        for number in range(first, max(batches, default=0) + 1):
            version, *entries = batches[number].read_text("utf-8").splitlines()
            if version != "v1":
                raise ValueError(version)
            for entry in map(json.loads, entries):
                actions[unquote(entry["path"].rpartition("/")[2])] = entry.get("action", "add")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{log.parent} is a Spark streaming sink, and {log.name} does not tell which files "
            "it has committed; open it with Spark and evaluate the frame"
        ) from None
    return {name for name, action in actions.items() if action == "add"}
