"""How the monitor stands now, whatever the view: its alerts, its rules and its join."""

import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.inputs.groups import Key
from streameval.inputs.needs import PREDICTION, Need
from streameval.monitor.alerts import checker, events
from streameval.monitor.alerts.statuses import RuleStatus, statuses
from streameval.monitor.looks import Looks
from streameval.monitor.serve import trust, wording
from streameval.monitor.serve.incidents import Incidents, Listed
from streameval.monitor.serve.memory import Memory
from streameval.monitor.serve.series import series_of
from streameval.monitor.serve.views import Scope
from streameval.monitor.signals.reference import Split
from streameval.monitor.store.windows import Counts
from streameval.results.text import counted, label_text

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
        flow = trust.Flow(self.store)
        labels = flow.of_labels()
        blind = self._blind_spots(flow) if flow.expects_labels and not labels else ()
        unjudged = [
            f"The rule {label_text(name)!r} cannot judge: {status.reason}."
            for name, status in self.statuses.items()
            if status.status == "unjudged" and self.looks.counts
        ]
        return [*filter(None, (flow.of_predictions(), labels)), *unjudged, *blind]

    def _blind_spots(self, flow: trust.Flow) -> Iterator[str]:
        """A rule passes over windows that await labels, and over groups that lack them."""
        for name, status in self.statuses.items():
            watch, subject = self.incidents.watches[name], f"The rule {label_text(name)!r}"
            series = series_of(self.store.settings, watch.name)
            if not (status.status == "passing" and status.time and series and series.needs_labels):
                continue
            if lag := flow.unusual_lag(self.scope.pane_ending(status.time)):
                why = "as no newer one has enough labels"
                yield f"{subject} goes by a window that is {lag} behind, {why}."
            elif starved := self._starved(status, watch.split):
                more = f" and {counted(len(starved) - 1, 'other group')}" * (len(starved) > 1)
                yield f"{subject} cannot judge {label_text(starved[0])}{more}: labels are missing."

    def _starved(self, status: RuleStatus, split: Split) -> list[Key]:
        found = []
        for key, own in status.groups.items():
            if own.status == "unjudged" and own.time:
                pane = self.scope.pane_ending(own.time)
                counts = self.looks.at(pane, split).counts.get(key, Counts())
                if trust.is_starved(counts, self.looks.at(pane).counts[None]):
                    found.append(key)
        return found

    @property
    def unjudged_groups(self) -> int:
        """How many groups some rule says nothing of."""
        splits = {name: watch.split for name, watch in self.incidents.watches.items()}
        groups = ((splits[n], *each) for n, s in self.statuses.items() for each in s.groups.items())
        return len({(split, key) for split, key, own in groups if own.status == "unjudged"})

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
