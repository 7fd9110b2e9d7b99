import shlex
from importlib.metadata import distribution

import pytest

from qstat import errors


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
