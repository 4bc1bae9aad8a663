"""How the monitor stands now, whatever the view: its alerts, its rules and its join."""

import shlex
from functools import cached_property
from typing import Any

from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.inputs.needs import PREDICTION, Need
from streameval.monitor.alerts import checker, events
from streameval.monitor.alerts.statuses import RuleStatus, statuses
from streameval.monitor.looks import Looks
from streameval.monitor.serve import trust, wording
from streameval.monitor.serve.incidents import Incidents, Listed
from streameval.monitor.serve.memory import Memory
from streameval.monitor.serve.views import Scope
from streameval.results.text import label_text

MAX_FIRING = 500
_STATUS_LASTS = 10 * times.SECOND  # while the store does not change; time alone can change one

_HEALTH = {
    "matched": "Matched rows",
    "pending": "Predictions waiting for a label",
    "unmatched_labels": "Labels waiting for a prediction",
    "expired": "Predictions that got no label",
    "defaulted": "Predictions that took the default label",
    "expired_labels": "Labels that got no prediction",
    "corrected": "Corrected labels",
    "duplicates": "Duplicates",
    "conflicts": "Conflicts",
    "rejected": "Rejected labels",
}


class Standing:
    """`firing` has the worst first, and `alerts` all that are stored, oldest first."""

    def __init__(self, memory: Memory, scope: Scope) -> None:
        self.scope, self.store = scope, scope.whole
        store, ledger = scope.whole, scope.whole.ledger
        self.looks, self.settings = Looks(store), store.settings.arguments()
        rules = {name: rule for name, (rule, _) in checker.rules_of(store).items()}
        self.incidents = Incidents(scope, rules)
        basis = ledger.edition, ledger.revision, store.now // _STATUS_LASTS
        self.statuses = memory.statuses.get(
            (*basis, *self.looks.counts.items()), lambda: statuses(self.looks)
        )
        self.firing = self.incidents.worst_first(events.stored(store, True), self.statuses)
        self.alerts = memory.alerts.get(
            (ledger.edition, ledger.events), lambda: events.stored(store, False)
        )

    @property
    def read_at(self) -> str:
        """When the store was read."""
        now = local_time(self.store.settings.grid.zone, self.store.now)
        return wording.moment_text(now.replace(microsecond=0))

    @cached_property
    def cautions(self) -> list[str]:
        """Why the lack of an alert does not show that all is well."""
        unjudged = [
            f"The rule {label_text(name)!r} cannot judge: {status.reason}."
            for name, status in self.statuses.items()
            if status.status == "unjudged" and self.looks.counts
        ]
        return [*trust.silences(self.store), *unjudged]

    @property
    def listed_firing(self) -> list[Listed]:
        """The alerts that are firing, worst first."""
        return [self.incidents.listed(alert, self.statuses) for alert in self.firing[:MAX_FIRING]]

    @property
    def rules(self) -> list[tuple[str, RuleStatus]]:
        """Each rule's status, with the passing last."""
        order = ["firing", "unjudged", "passing"]
        return sorted(self.statuses.items(), key=lambda each: order.index(each[1].status))

    @property
    def health(self) -> dict[str, int]:
        """The join's counts."""
        counts = self.store.health()
        return {label: counts[name] for name, label in _HEALTH.items() if name in counts}

    @property
    def awaited(self) -> dict[str, Any]:
        """What an empty store has, and what it waits for."""
        settings, columns, flags = self.store.settings, ["id"], ""
        for name, flag, is_needed in (
            ("y_pred", "--pred", settings.needs & PREDICTION),
            ("y_score", "--score", Need.SCORES in settings.needs),
        ):
            own = [f"{name}_{model}" if model else name for model in settings.models]
            columns += own * bool(is_needed)
            if is_needed and settings.models[0]:
                pairs = zip(settings.models, own, strict=True)
                flags += "".join(f" {flag} {shlex.quote(f'{m}={c}')}" for m, c in pairs)
        for name, flag, is_needed in (
            ("unit", "--unit", Need.UNIT in settings.needs),
            ("group", "--by", settings.is_grouped),
        ):
            columns, flags = columns + [name] * is_needed, flags + f" {flag} {name}" * is_needed
        return {"metrics": list(settings.members), "columns": columns, "flags": flags}
