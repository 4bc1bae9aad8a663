"""The regression, classification and clustering examples run, print and save."""

import runpy
import sys

import pytest
from matplotlib.image import imread

from tests.pictures import headless  # noqa: F401
from tests.support import ROOT

EXPECTED = {
    "regression": ["MAE 12.6289", "MSE 261.5702", "RMSE 16.1731", "Diabetes progression, 133"],
    "classification": ["macro avg 0.84 0.77 0.80 300", "weighted avg 0.85 0.86 0.85 300"],
    "clustering": [
        "k = 2: silhouette 0.6187",
        "k = 4: silhouette 0.8757 <- best",
        "ARI of the clusters: 1.0000 ARI of the same, relabelled: 1.0000",
    ],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "new")])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    printed = " ".join(capsys.readouterr().out.split())
    assert [line for line in EXPECTED[name] if line not in printed] == []
    assert [imread(path).std() > 0.05 for path in tmp_path.glob("new/*.png")] == [True, True]
