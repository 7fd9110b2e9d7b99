import ast
import re
import shlex
from importlib.metadata import distribution
from pathlib import Path

import pytest

from qstat import errors
from qstat.imputation.options import DECLARATIONS


def test_a_clone_is_told_to_install_its_extra():
    with pytest.raises(errors.MissingExtraError, match=r'no_such_library.*pip install "\.\[files\]"'):
        errors.require("no_such_library", "files")


@pytest.mark.parametrize(
    ("extra", "libraries"), [("r", ["rpy2"]), ("compare", ["jinja2", "matplotlib", "xgboost-cpu", "xgboost"])]
)
def test_an_installed_copy_is_told_the_libraries(extra, libraries, tmp_path, monkeypatch):
    record = tmp_path / "qstatkit-0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(distribution("qstatkit").read_text("METADATA"), "utf-8")
    monkeypatch.setattr(errors, "__file__", str(tmp_path / "qstat" / "errors.py"))
    pip, install, *needs = shlex.split(errors.install_command(extra))
    assert (pip, install) == ("pip", "install")
    assert [need.partition("<")[0] for need in needs] == libraries
    assert all("extra" not in need and ("sys_platform" in need) == ("xgboost" in need) for need in needs)


def test_no_message_spells_out_an_option_that_r_renames():
    """Write `option_name("max_iter")` or `setting(...)` from qstat.wording, and R's users read `maxit`."""
    renamed = "|".join(name for name, declared in DECLARATIONS.items() if declared.r_name)
    found = []
    package = Path(errors.__file__).parent
    for path in set(package.rglob("*.py")) - set(package.glob("cli/*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [
            str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
        ]
        found += [(path.name, text) for text in texts if " " in text and re.search(rf"\b({renamed})\b", text)]
    assert not found
