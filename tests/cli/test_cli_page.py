import re

import pytest
from typer.testing import CliRunner

from streameval.cli.app import app
from tests.support import ROOT


@pytest.mark.parametrize(
    ("flags", "pictures"),
    [
        ("--task classification --true malignant --pred predicted", 1),
        ("--task classification --true radius --pred radius --by malignant", 2),
        ("--task regression --true malignant --pred probability", 1),
    ],
)
def test_a_tasks_page_has_pictures_and_changes_no_output(tmp_path, flags, pictures):
    line = ["evaluate", str(ROOT / "examples" / "breast_cancer.csv"), *flags.split()]
    plain = CliRunner().invoke(app, line)
    paged = CliRunner().invoke(app, [*line, "--html", str(tmp_path / "page.html")])
    assert (paged.exit_code, paged.stdout) == (0, plain.stdout)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img") + page.count("<svg") >= pictures


def test_rank_by_orders_the_pages_groups(command, tmp_path):
    lines = ["0,3,steady", "0,3.1,steady", "0,0,spiky", "0,5,spiky"] * 50
    (tmp_path / "log.csv").write_text("\n".join(["y,p,g", *lines]))

    def worst(line):
        command(f"{line} --html page.html")
        return re.search(r">(steady|spiky)</t[hd]>", (tmp_path / "page.html").read_text("utf-8"))[1]

    line = "evaluate log.csv -m mae -m maxerror --true y --pred p --by g"
    assert worst(f"{line} --save s") == "steady"
    assert worst(f"{line} --rank-by maxerror") == worst("show s --rank-by maxerror") == "spiky"
    assert "needs --html" in command(f"{line} --rank-by mae", 2).err
    assert "--rank-by 'f1' is not among" in command(f"{line} --html x --rank-by f1", 2).err
