"""How each rule stands now, and why. Nothing here changes the store."""

import datetime as dt
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from streameval.errors import InputError
from streameval.inputs.groups import Key
from streameval.monitor.alerts import checker, schedule
from streameval.monitor.alerts.limits import Limit, Standing
from streameval.monitor.alerts.schedule import Progress
from streameval.monitor.alerts.verdicts import Cause, Verdict
from streameval.monitor.looks import Look, Looks
from streameval.monitor.signals.names import PREDICTIONS
from streameval.monitor.store.windows import Counts
from streameval.results.text import clock_text, counted

# With these, a group says too little of itself to hold up the status of the others.
_SILENT = ("too_few_rows", "low_coverage", "too_early", "no_reference", "undefined")


@dataclass(frozen=True)
class RuleStatus:
    """How one of a monitor's rules stands.

    Attributes
    ----------
    status : {"firing", "passing", "unjudged"}
        An unjudged rule is not firing, but nothing shows that all is well.
    cause : str
        What the window says, as one of a few codes, such as "too_few_rows".
    reason : str
        The same in a sentence.
    value : float
        What the rule watches, in that window. NaN if it is not known.
    time : datetime or None
        The end of that window.
    groups : dict
        For a rule that judges each group, the status of each.
    """

    status: Literal["firing", "passing", "unjudged"]
    cause: Cause
    reason: str
    value: float = math.nan
    time: dt.datetime | None = None
    groups: dict[Any, "RuleStatus"] = field(default_factory=dict, repr=False)

    def _as_tree(self) -> dict[str, Any]:
        groups = [{"group": key, **each._as_tree()} for key, each in self.groups.items()]
        own = {name: value for name, value in vars(self).items() if name != "groups"}
        return own | ({"groups": groups} if groups else {})


def statuses(looks: Looks) -> dict[str, RuleStatus]:
    """Return the status of each rule."""
    return {
        name: _of_limit(rule, progress, looks) if isinstance(rule, Limit) else _of_drift(progress)
        for name, (rule, progress) in checker.rules_of(looks.store).items()
    }


def _of_drift(progress: Progress) -> RuleStatus:
    if progress["rise"]:
        return RuleStatus("firing", "past_limit", "the mean loss has risen", progress["rise"][1])
    if rows := progress["seen"] - progress["since"]:
        return RuleStatus("passing", "within_limit", f"no rise in {counted(rows, 'row')}")
    return RuleStatus("unjudged", "no_rows", "the detector has had no labelled row")


def _of_limit(rule: Limit, progress: Progress, looks: Looks) -> RuleStatus:
    store, moment = looks.store, schedule.present(looks.store)
    try:
        split = rule.split(store)
    except InputError as error:
        return RuleStatus("unjudged", "undefined", str(error))
    is_timed = rule.subject(store).moves_with == "clock"
    if not (looks.counts or is_timed):
        if store.ledger.horizon is not None:
            return RuleStatus("unjudged", "too_early", "every window reaches past the panes kept")
        return RuleStatus("unjudged", "no_rows", "no prediction has been logged")
    last, is_due = (
        _timed(rule, progress, looks, moment) if is_timed else _newest(rule, looks, moment)
    )
    look, found = looks.at(last, split), {}
    for key in rule.keys(progress, look):
        own, counts = look, look.counts.get(key, Counts())
        if split is not None and not is_timed and _may_fill(rule, looks, last, counts, moment):
            before = looks.at(last - store.settings.span, split)
            own = before if store.is_whole(before.last) and key in before.counts else look
        found[key] = _of_group(rule, progress, own, key, rule.verdict(own, key, is_due))
    status = found[None] if split is None else _of_groups(found, look)
    newest_end = store.settings.grid.start(store.newest() + 1)
    if (
        status.status == "passing"
        and not is_timed
        and moment - newest_end > store.settings.label_wait
    ):
        since = clock_text(store.bounds(store.newest())[1], "%Y-%m-%d %H:%M")
        return replace(
            status, status="unjudged", cause="no_rows", reason=f"no prediction since {since}"
        )
    return status


def _may_fill(rule: Limit, looks: Looks, last: int, counts: Counts, moment: int) -> bool:
    """Tell whether a window or a group cannot be judged, but may be once more rows have come."""
    if not rule.shortfall(looks.store, counts):
        return False
    if looks.store.settings.grid.start(last + 1) > moment:
        return True
    is_labelled = rule.subject(looks.store).moves_with == "labels"
    return is_labelled and not counts.settled and counts.predicted >= rule.min_rows


def _newest(rule: Limit, looks: Looks, moment: int) -> tuple[int, bool]:
    """Pass over windows that are still filling, but over none that has failed to."""
    counts = looks.counts
    done = (p for p in reversed(counts) if not _may_fill(rule, looks, p, counts[p], moment))
    fullest = max(reversed(counts), key=lambda pane: counts[pane].matched)
    return next(done, fullest), True


def _timed(rule: Limit, progress: Progress, looks: Looks, moment: int) -> tuple[int, bool]:
    store = looks.store
    last, first = schedule.last_due(rule, store, moment), schedule.first_due(rule, store, progress)
    for pane in schedule.undue(rule, looks, last, moment):
        look = looks.at(pane, rule.split(store))
        verdicts = [rule.verdict(look, key, False) for key in rule.keys(progress, look)]
        if all(verdict.cause != "too_early" for verdict in verdicts):
            return pane, False
    if last < first:
        return max(store.newest(), last + 1), False
    if rule.subject(store).name == PREDICTIONS:
        return last, True
    return max((pane for pane in looks.counts if pane <= last), default=last), True


def _of_group(
    rule: Limit, progress: Progress, look: Look, key: Key, verdict: Verdict
) -> RuleStatus:
    cause, reason = verdict.cause, rule.sentence(look, key, verdict)
    found = RuleStatus("unjudged", cause, reason, verdict.value, look.store.bounds(look.last)[1])
    standing = Standing(*progress["standings"].get(rule.group_name(key), ()))
    if standing.firing:
        return replace(found, status="firing")
    if cause == "past_limit" and standing.overrules(look.last, look.counts.get(key, Counts())):
        return replace(
            found, reason=f"{reason}; the rule has resolved, so a later window must fire it"
        )
    if cause == "past_limit":
        return replace(found, cause="unchecked", reason=f"{reason}, and no check has fired it yet")
    return replace(found, status="passing") if cause == "within_limit" else found


def _of_groups(groups: dict[Key, RuleStatus], look: Look) -> RuleStatus:
    """The most worrying group speaks for the rule."""
    if not groups:
        return RuleStatus("unjudged", "no_rows", "the window has no groups")

    def calm(each: RuleStatus) -> int:
        return {"firing": 0, "passing": 2}.get(each.status, 3 if each.cause in _SILENT else 1)

    worst, counts = min(groups.values(), key=calm), Counter(g.status for g in groups.values())
    tally = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    reason = f"of {counted(len(groups), 'group')}, {tally}"
    if worst.status == "passing":
        end = look.store.bounds(look.last)[1]
        return RuleStatus("passing", worst.cause, reason, time=end, groups=groups)
    return replace(worst, reason=f"{reason}; {worst.reason}", groups=groups)
