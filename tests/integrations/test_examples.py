import os
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, require


@pytest.mark.parametrize(
    ("name", "package", "printed"),
    [
        ("river_progressive", "river", r"\[1,250\] accuracy: 0\.8\d*, f1: 0\.8\d*, auc: 0\.9"),
        ("sklearn_partial_fit", "sklearn", r"accuracy 0\.[789]\d+ on 1,697 rows"),
        ("torch_training", "torch", r"epoch 2: training loss 0\.\d+; held out: f1 0\.9"),
        ("torch_distributed", "torch", r"899 of 1,797 rows.*\nequal to one process: True"),
        ("lightning_training", "lightning", r"best val_f1 0\.9"),
    ],
)
def test_example(name, package, printed, tmp_path):
    require(package)
    run = subprocess.run(
        [sys.executable, ROOT / "examples" / f"{name}.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr
    assert re.search(printed, run.stdout), run.stdout
