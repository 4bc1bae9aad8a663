"""Changing a store's settings, so long as the rows that it holds still mean the same."""

from dataclasses import replace
from typing import Any

from streameval.errors import InputError
from streameval.inputs.form import check_agreement
from streameval.inputs.needs import PREDICTION, Need
from streameval.messages import message_of
from streameval.monitor.alerts import checker
from streameval.monitor.join import waiting
from streameval.monitor.join.checks import (
    check_default,
    check_half,
    check_label_set,
    form_of,
    probed,
)
from streameval.monitor.settings import Settings
from streameval.monitor.store import defaults, panes
from streameval.monitor.store.access import put_settings
from streameval.monitor.store.shape import Shape, check_rows
from streameval.monitor.store.tables import Mark
from streameval.monitor.store.view import MonitorStore


def reconfigure(store: MonitorStore, changes: dict[str, Any]) -> None:
    """Store the settings with these changes, unless they have them already."""
    old = store.settings
    if "window" in changes:
        old.span_of(changes["window"])
    # A retention that followed from the wait grows with it, and never shrinks unasked.
    arguments = old.arguments() | changes
    if "retain" not in changes and old.retain >= old.usual_retain:
        arguments["retain"] = max(old.retain, Settings(**arguments).usual_retain)
    new = Settings(**arguments)
    if not old.disagreement(new.arguments()):
        return
    new.succeeding(old, old.taken_needs if store.shape else ())
    waiting.expire(store, 0)
    changed = MonitorStore(store.tables, new, store.ledger, store.now, store.shape)
    if old.disagreement({"metric": new.given}):
        _check_options(old, new)
        check_default(new)
        checker.check_rules(store, changed)
        if store.shape:
            _refit(changed, old, store.shape)
    put_settings(store.tables, store.ledger, new)
    store.ledger.revision += 1  # a check that is under way starts again
    store.ledger.tick(store.now, new.label_wait)
    waiting.expire(changed, 0)
    panes.evict(changed)


def _check_options(old: Settings, new: Settings) -> None:
    if old.metric._options != new.metric._options:
        raise InputError("the new metrics must have the same missing= and ignore_label=")
    if old.models != new.models or Need.UNIT in old.needs ^ new.needs:
        raise InputError("a store's rows cannot gain or lose a Compare's models, or units")


def _refit(store: MonitorStore, old: Settings, shape: Shape) -> None:
    """Put all the rows that are kept to the new metrics."""
    new, ledger = store.settings, store.ledger
    _check_meaning(old, new, shape)
    try:
        form = form_of(probed(new, [shape.example]))
        check_agreement(shape.form, form)
        shape = store.shape = replace(shape, form=shape.form | form)
        if shape.labels:
            check_label_set(new, shape, "y_pred", shape.labels)
        check_default(new, shape)
        positions = range(ledger.first_waiting, ledger.next_position)
        for _, rows in defaults.waiting(store.tables, shape, positions):
            check_half(new, shape, store.columns(rows))
        for pane in store.tables.panes(mark=Mark.UNFOLDED):
            for rows in store.matched_records(pane, 0):
                check_rows(new, store.columns(rows), shape.form)
            panes.redraft(store, pane)
    except InputError as error:
        problem = "the new metrics do not take the rows that the store holds: "
        raise InputError(problem + message_of(error)) from None
    store.put_shape(shape)


def _check_meaning(old: Settings, new: Settings, shape: Shape) -> None:
    """Refuse to read a stored number as what it never was."""
    columns, gained = old.columns_of(old.models[0], shape.columns), new.needs - old.taken_needs
    has_classes = any(column.values.ndim > 1 for column in columns.values())
    if gained & {Need.SCORES} and not has_classes:
        raise InputError("the store's predictions have no scores; a new store is needed for them")
    if gained & PREDICTION and "y_pred" not in columns and not has_classes:
        raise InputError("the store's predictions are only scores; give the metric a threshold=")
    before = _readings_of_a_score(old)
    if before and not has_classes and not _readings_of_a_score(new) <= before:
        raise InputError("the stored scores are for another pos_label=, or from_logits=")


def _readings_of_a_score(settings: Settings) -> set[tuple[Any, bool]]:
    meanings = settings.meanings(Need.SCORES)
    return {
        (1 if each.pos_label is None else each.pos_label, each.from_logits) for each in meanings
    }
