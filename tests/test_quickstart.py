import runpy

from sklearn.metrics import roc_auc_score

from tests.support import ROOT, assert_close


def test_quickstart(capsys):
    example = runpy.run_path(ROOT / "examples" / "quickstart.py")
    assert capsys.readouterr().out.endswith("Identical: True\n")
    assert_close(
        example["merged"]["auc"].result(), roc_auc_score(example["labels"], example["scores"])
    )
