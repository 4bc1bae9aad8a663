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
