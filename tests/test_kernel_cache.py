import ast
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from qstat import kernel_cache

PACKAGE = Path(kernel_cache.__file__).parent
KERNEL = "from qstat.kernels import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
SOURCES = {
    "constant": "STEP = 1\n",
    "callee": KERNEL.format("from qstat.constant import STEP", "inner", "10 + STEP"),
    "caller": KERNEL.format("from qstat import callee", "outer", "100 + callee.inner()"),
    "bystander": KERNEL.format("", "apart", "7"),
}
CALL = """
from qstat.bystander import apart
from qstat.caller import outer
print(outer(), apart(), len(outer.stats.cache_hits), len(apart.stats.cache_hits))
"""


def install(folder):
    shutil.copytree(PACKAGE, folder / "qstat", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in SOURCES.items():
        (folder / "qstat" / f"{name}.py").write_text(source)
    return folder


def run(folder, home, code=CALL):
    """The numbers printed, and standard error."""
    kept = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    places = {"HOME": str(home), "USERPROFILE": str(home), "PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=kept | places, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return [int(word) for word in done.stdout.split()], done.stderr


def test_copies_share_kernels_and_an_edit_recompiles_only_its_callers(tmp_path):
    first, second = install(tmp_path / "first"), install(tmp_path / "second")
    numbers, said = run(first, tmp_path)
    assert numbers == [111, 7, 0, 0]
    assert "compiling" in said
    assert run(second, tmp_path) == ([111, 7, 1, 1], "")

    (second / "qstat" / "callee.py").write_text(SOURCES["callee"].replace("10", "20"))
    assert run(second, tmp_path)[0] == [121, 7, 0, 1]
    (second / "qstat" / "constant.py").write_text("STEP = 2\n")
    assert run(second, tmp_path)[0] == [122, 7, 0, 1]
    assert run(first, tmp_path)[0] == [111, 7, 1, 1]


def test_the_first_call_runs_with_nowhere_to_write(tmp_path):
    # Rights do not bind root, but nobody can make a folder where a file stands.
    folder, home = install(tmp_path / "site"), tmp_path / "home"
    home.touch()
    (folder / "qstat" / "__pycache__").touch()
    no_temporary_folder = f"import tempfile; tempfile.tempdir = {str(home)!r}"
    assert run(folder, home, no_temporary_folder + CALL)[0] == [111, 7, 0, 0]


def test_a_cache_that_cannot_be_written_is_still_read(tmp_path, monkeypatch):
    def refuse(**_):
        raise PermissionError

    (tmp_path / "kernel.nbi").write_text("compiled")
    monkeypatch.setattr(kernel_cache.tempfile, "TemporaryFile", refuse)
    copy = kernel_cache._writable(tmp_path)
    assert copy != tmp_path
    assert (copy / "kernel.nbi").read_text() == "compiled"


def test_kernels_that_have_long_gone_unused_are_removed(tmp_path):
    for name in ("old", "old but used", "recent"):
        (tmp_path / name).mkdir()
    for name in ("old", "old but used"):
        os.utime(tmp_path / name, (0, 0))
    kernel_cache._writable(tmp_path / "old but used")
    kernel_cache._writable(tmp_path / "new")
    assert {path.name for path in tmp_path.iterdir()} == {"old but used", "recent", "new"}


def home_of(module, name):
    is_package = find_spec(module).submodule_search_locations
    return Path(((is_package and find_spec(f"{module}.{name}")) or find_spec(module)).origin)


def test_every_import_of_the_package_is_seen():
    for path in PACKAGE.rglob("*.py"):
        source, files = path.read_text("utf-8"), set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom):
                if node.level:
                    pytest.fail(f"{path} has a relative import, which the cache does not follow.")
                if node.module.startswith("qstat"):
                    files |= {home_of(node.module, alias.name) for alias in node.names}
            elif isinstance(node, ast.Import):
                files |= {Path(find_spec(a.name).origin) for a in node.names if a.name.startswith("qstat")}
        assert files - kernel_cache._NOT_COMPILED <= kernel_cache.imported_files(source), path
