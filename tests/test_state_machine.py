"""Nested wrappers through update, merge, save and load, beside a model that keeps every row."""

import pickle

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import streameval as se

INNER = se.Suite([se.Accuracy(), se.ROCCurve(max_bins=4), se.MSE()])
NAMES = ("y_true", "y_pred", "y_score", "sample_weight", "group", "time")
rows = st.tuples(
    st.integers(0, 1),
    st.integers(0, 2),
    st.floats(-2, 2),
    st.integers(0, 3),
    st.sampled_from(["a", "b", None]),
    st.integers(0, 59),
)


def plain(kept):
    columns = [list(column) for column in zip(*kept, strict=True)] or [[]] * 4
    return INNER.fresh().update(**dict(zip(NAMES[:4], columns, strict=False)))


def by_group(kept):
    return {key: [row for row in kept if row[4] == key] for key in {row[4] for row in kept}}


def check_groups(grouped, kept):
    assert {key: grouped[key] for key in grouped} == {
        key: plain(part) for key, part in by_group(kept).items()
    }


def check_window(windowed, kept, check):
    panes = sorted({row[5] // 10 for row in kept})[-3:]
    assert windowed.expired == sum(row[5] // 10 not in panes for row in kept)
    check(windowed.snapshot(), [row for row in kept if row[5] // 10 >= panes[-1] - 1])


def check_plain(accumulator, kept):
    assert accumulator == plain(kept)


def check_timed(suite, kept):
    check_window(suite["outer"], kept, check_groups)
    for key, part in by_group(kept).items():
        check_window(suite["inner"][key], part, check_plain)


def check_rolling(suite, kept):
    check_groups(suite["outer"].snapshot(), kept[-5:])
    for key, part in by_group(kept).items():
        check_plain(suite["inner"][key].snapshot(), part[-3:])


TIMED = se.Suite(
    outer=se.Windowed(se.GroupBy(INNER), "20s", every="10s", retain=3),
    inner=se.GroupBy(se.Windowed(INNER, "20s", every="10s", retain=3)),
)
ROLLING = se.Suite(outer=se.Rolling(se.GroupBy(INNER), 5), inner=se.GroupBy(se.Rolling(INNER, 3)))


class Machine(RuleBasedStateMachine):
    def __init__(self, template, check):
        super().__init__()
        self.accumulator, self.check, self.kept = template.fresh(), check, []
        self.names = NAMES if template is TIMED else NAMES[:5]

    def fed(self, accumulator, batch):
        return accumulator.update(
            **{name: [row[i] for row in batch] for i, name in enumerate(self.names)}
        )

    @rule(batch=st.lists(rows, max_size=7))
    def update(self, batch):
        self.fed(self.accumulator, batch)
        self.kept += batch

    @rule(batch=st.lists(rows, max_size=4))
    def update_by_row(self, batch):
        for row in batch:
            self.accumulator.update(**dict(zip(self.names, row, strict=False)))
        self.kept += batch

    @rule(batch=st.lists(rows, max_size=7))
    def merge(self, batch):
        shard = self.fed(self.accumulator.fresh(), batch)
        if self.names is NAMES:
            self.accumulator.merge(shard)
            self.kept += batch
        else:
            with pytest.raises(se.MergeError):
                self.accumulator.merge(shard)

    @rule(row=rows)
    def refused_update(self, row):
        with pytest.raises(se.InputError):
            self.fed(self.accumulator, [row, (2, *row[1:])])

    @rule(pickled=st.booleans())
    def save_and_load(self, pickled):
        data = self.accumulator.to_bytes()
        assert data == self.fed(self.accumulator.fresh(), self.kept).to_bytes()
        self.accumulator = (
            pickle.loads(pickle.dumps(self.accumulator)) if pickled else se.from_bytes(data)
        )

    @invariant()
    def agrees_with_the_model(self):
        self.check(self.accumulator, self.kept)


@pytest.mark.parametrize(
    ("template", "check"),
    [(TIMED, check_timed), (ROLLING, check_rolling)],
    ids=["timed", "rolling"],
)
def test_nested_wrappers(template, check):
    run_state_machine_as_test(
        lambda: Machine(template, check), settings=settings(max_examples=20, stateful_step_count=12)
    )
