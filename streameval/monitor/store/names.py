"""Codes for what records cannot hold: group keys and string labels."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from streameval.monitor.store.ledger import Ledger
from streameval.monitor.store.seals import decoding
from streameval.monitor.store.tables import HIGHEST, Tables

FOR_GOOD = HIGHEST
# What other names start with. No JSON does.
EARLY_LABEL, MERGE_KEY = "early ", "key "


@dataclass
class Names:
    """The names of one transaction. Each is a JSON value, after any prefix."""

    tables: Tables
    ledger: Ledger

    def codes(self, values: Sequence[Any], pane: int, prefix: str = "") -> list[int]:
        """Return the code of each value, and keep it for as long as that pane."""
        names = [prefix + json.dumps(value) for value in values]
        known, stale = self.tables.codes(names), []
        for name in names:
            if name not in known:
                self.ledger.names += 1
                known[name] = self.ledger.names, pane - 1
            if known[name][1] < pane:
                known[name] = known[name][0], pane
                stale.append((name, *known[name]))
        if stale:
            self.tables.put_names(stale)
        return [known[name][0] for name in names]

    def has(self, value: Any, prefix: str = "") -> bool:
        """Tell whether a value has a code."""
        return bool(self.tables.codes([prefix + json.dumps(value)]))

    def values(self, codes: Iterable[int], prefix: str = "") -> dict[int, Any]:
        """Return the value of each code. 0 is nobody's, and is left out."""
        wanted = [code for code in codes if code]
        found = self.tables.names(wanted) if wanted else {}
        with decoding("names"):
            return {code: json.loads(found[code].removeprefix(prefix)) for code in wanted}
