"""States by group come back from their packed form as they would from their saved one."""

import numpy as np
import pytest

import streameval as se
from streameval.inputs.arguments import Arguments
from streameval.monitor.kept import evidence_for
from streameval.monitor.layouts import Layouts
from streameval.monitor.store import packing
from streameval.storage import container


def binary(random, size):
    return {"y_true": random.integers(0, 2, size), "y_score": random.random(size).round(3)}


def classes(random, size):
    return {"y_true": random.choice([*"abc"], size), "y_score": random.dirichlet([1] * 3, size)}


def values(random, size):
    scales = 10.0 ** random.choice([0, 0, 0, 3, -70, 70], (size, 1))
    return {name: random.normal(size=(size, 2)) * scales for name in ("y_true", "y_pred")}


CASES = {
    binary: [se.ROCAUC(max_bins=64), se.F1(threshold=0.5), se.LogLoss(), se.CalibrationError()],
    classes: [se.ROCAUC(classes=[*"abc"]), se.Accuracy(classes=[*"abc"])],
    values: [se.WithInterval(se.RMSE()), se.MAE(), se.MaxError(), se.MedianAbsoluteError()],
}


@pytest.mark.parametrize("draw", CASES)
@pytest.mark.parametrize("weighted", [(), (1,), (0, 1, 2, 3)])
def test_panes_in_either_form_add_up_to_their_rows(draw, weighted):
    members = {str(place): each for place, each in enumerate(CASES[draw])}
    suite = se.Suite(members | {"evidence": evidence_for(members)})
    layouts, random, trees = Layouts(suite), np.random.default_rng(0), []
    expected = layouts.by_group.empty()
    for pane, (size, groups) in enumerate([(500, 7), (40, 1), (300, 30), (200, 3)]):
        given = draw(random, size) | {"group": random.integers(0, groups, size) + pane}
        given |= {"sample_weight": random.integers(0, 9, size) / 4} if pane in weighted else {}
        [batch] = Arguments(given, layouts.by_group.needs, suite._options).batches()
        states = layouts.by_group.empty()
        for each in (states, expected):
            each.add(layouts.by_group.read(batch))
        tree = states.dump() if pane == 3 else packing.pack(states, layouts)
        trees.append(container.decode(container.encode(tree)))
    found = packing.unpack(trees, layouts, batch.form)
    again = container.decode(container.encode(packing.pack(found, layouts)))
    for states in (found, packing.unpack([again], layouts, batch.form)):
        assert container.encode(states.dump()) == container.encode(expected.dump())
