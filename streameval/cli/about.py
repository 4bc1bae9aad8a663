"""What a saved state is about, as lines and as JSON."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.zones import local_time
from streameval.inputs.needs import ARGUMENTS
from streameval.results.reading import Reading
from streameval.results.text import counted, label_text
from streameval.storage.about import MAX_TEXTS

_LISTED = 6


def column_facts(columns: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return each argument's columns as one text, so that a merge keeps two choices apart."""
    return {argument: [_columns_text(names)] for argument, names in columns.items() if names}


def _columns_text(names: Any) -> str:
    if isinstance(names, Mapping):
        return " and ".join(f"{model}={_columns_text(own)}" for model, own in names.items())
    return names if isinstance(names, str) else ", ".join(names)


def title_of(accumulator: Accumulator[Any]) -> str | None:
    """Return the title, unless states of several titles were merged."""
    titles = accumulator._about.facts.get("title", ())
    return titles[0] if len(titles) == 1 else None


def about_tree(accumulator: Accumulator[Any]) -> dict[str, Any]:
    """Return all that a state says of itself."""
    about = accumulator._about
    facts = {name: list(texts) for name, texts in about.facts.items()}
    columns = {name: facts.pop(name) for name in ARGUMENTS if name in facts}
    if "group" not in columns and (names := accumulator._key_columns()):
        columns["group"] = [", ".join(names)]
    windows = Reading(accumulator, []).wrappers("windows")
    zone = windows[0].timezone if windows else dt.UTC
    return {
        "titles": facts.pop("title", []),
        "sources": facts.pop("sources", []),
        "columns": columns,
        "time_range": [local_time(zone, end).isoformat() for end in about.time_range or ()] or None,
        "keys": dict(about.keys),
        "other": facts,
        "undescribed_rows": max(0, accumulator._rows_given() - about.rows),
    }


def about_lines(accumulator: Accumulator[Any], with_title: bool = True) -> Iterator[str]:
    """Yield the same for people, with long lists cut short."""
    tree = about_tree(accumulator)
    if tree["titles"] and (with_title or not title_of(accumulator)):
        yield f"title: {_listed(tree['titles'])}"
    if tree["sources"]:
        yield f"sources: {_listed(tree['sources'])}"
    if columns := tree["columns"].items():
        named = (f"{ARGUMENTS[name].flag} {_listed(texts, ' or ')}" for name, texts in columns)
        yield f"columns: {'; '.join(named)}"
    for name, texts in tree["other"].items():
        yield f"{label_text(name)}: {_listed(texts)}"
    if tree["time_range"]:
        yield f"times: {' to '.join(tree['time_range'])}"
    if tree["keys"]:
        yield f"keys: {_listed(sorted(tree['keys']), is_whole=True)}"
    if accumulator._about.rows and tree["undescribed_rows"]:
        yield f"it also holds {counted(tree['undescribed_rows'], 'row')} from elsewhere"


def _listed(texts: Sequence[str], joint: str = ", ", is_whole: bool = False) -> str:
    if len(texts) <= _LISTED:
        return joint.join(map(label_text, texts))
    total = f"{len(texts):,}" + (" in all" if is_whole or len(texts) < MAX_TEXTS else " or more")
    return f"{joint.join(map(label_text, [*texts[:2], '...', *texts[-2:]]))} ({total})"
