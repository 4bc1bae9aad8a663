"""Long names can be told apart and read, on a phone and on paper too."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from streameval.report.naming import told_apart, width_of
from tests.browser import PHONE, chromium
from tests.pictures import headless, legend, ticks  # noqa: F401
from tests.report.pages import undrawn, written  # noqa: F401

JAPANESE = "株式会社東京海上日動火災保険関西支店営業第一部法人顧客担当課窓口"
ALIKE = [
    f"Customer support ticket about category {n:02} of the European catalogue" for n in range(60)
]
A4 = 703  # pixels, within the page's margins


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text("ab東", max_size=30), unique=True), st.integers(0, 40), st.integers(0, 40))
def test_names_fit_and_no_two_are_alike(middles, before, after):
    names = told_apart(["x" * before + middle + "y" * after for middle in middles], 32)
    assert len(set(names)) == len(names)
    assert all(width_of(name.partition(" #")[0]) <= 32 for name in names)


def test_a_cut_name_keeps_what_differs():
    ax = se.plot(se.GroupBy(se.MAE()).update(-np.arange(10) + 10, [0] * 10, group=ALIKE[:10]))
    assert [f" {n:02} " in name for n, name in enumerate(ticks(ax.yaxis))] == [True] * 10


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_japanese_name_leaves_the_plot_its_room():
    ax = se.plot(se.GroupBy(se.MAE()).update([1, 2], [0, 0], group=[JAPANESE, "b"]))
    ax.figure.draw_without_rendering()
    assert ax.get_position().width > 0.3


def test_the_legend_of_sixty_classes_lies_beside_the_curves():
    random = np.random.default_rng(0)
    curves = se.ROCAUC(classes=ALIKE).update(ALIKE * 5, random.random((300, 60)))
    ax = se.plot(curves)
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.bbox)
    assert ax.figure.bbox.contains(*box.min)
    assert len({entry.partition(" (")[0] for entry in legend(ax)}) == 9


@pytest.mark.usefixtures("undrawn")
def test_names_have_room_on_a_phone_and_no_column_is_lost_on_paper(tmp_path):
    labels = np.array([*ALIKE[:20], JAPANESE])[np.random.default_rng(0).integers(0, 21, (3, 900))]
    suite = se.Suite([se.Accuracy(), se.Recall(average=None), se.ConfusionMatrix()])
    written(se.GroupBy(suite).update(*labels[:2], group=labels[2]), tmp_path)
    boxes = "[...document.querySelectorAll('{}')].map(cell => cell.getBoundingClientRect().{})"
    with chromium() as page:
        page.open((tmp_path / "report.html").as_uri(), PHONE)
        assert min(page.evaluate(boxes.format("tbody th", "width"))) > 190
        assert not page.overflows()
        page.call("Emulation.setEmulatedMedia", media="print")
        page.open((tmp_path / "report.html").as_uri(), A4)
        assert max(page.evaluate(boxes.format("th, td, img", "right"))) <= A4
        assert min(page.evaluate(boxes.format("td", "width"))) > 20
