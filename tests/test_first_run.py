import json
import subprocess
import sys

import pytest

import qstat
from qstat import first_run
from qstat.cli import main

PLAN = json.loads(first_run.PLAN.read_text("utf-8"))
FIRST_CALL = """
from qstat import first_run, kernels
first_run.start_helpers = lambda threads: print("helpers", threads)
@kernels.kernel
def stand_in():
    pass
stand_in.py_func.__module__ = {module!r}
with kernels.threads({threads}):
    stand_in()
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_the_plan_lists_what_an_imputation_calls():
    """If this fails, run: python -m benchmarks.compiling --record"""
    qstat.impute(qstat.datasets.clinic(), n_jobs=1)
    assert len(PLAN) > 10
    for entry in PLAN:
        kernel, signature = first_run.planned(entry)
        assert signature in kernel.signatures, entry[0]
        assert list(map(first_run.spelt, signature)) == entry[1:]


def test_a_helper_leaves_its_share_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    python("-m", "qstat.first_run", str(len(PLAN) - 1), str(len(PLAN)))
    load = f"from qstat.first_run import planned; k, s = planned({PLAN[0]})"
    load += "; k.compile(s); print(len(k.stats.cache_hits))"
    assert python("-c", load).stdout == "1\n"


@pytest.mark.parametrize(
    ("module", "threads", "printed"),
    [("qstat.imputation.any", 3, "helpers 3\n"), ("qstat.imputation.any", 1, ""), ("qstat.glm.any", 3, "")],
)
def test_only_an_imputation_with_threads_to_spare_gets_helpers(module, threads, printed):
    assert python("-c", FIRST_CALL.format(module=module, threads=threads)).stdout == printed


def test_after_the_compile_command_a_first_call_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert "qglm: ready" in python("-m", "qstat", "compile", "qglm").stdout
    fit = "import qstat; qstat.QGLM.from_formula('died ~ age + sex + years', qstat.datasets.clinic())"
    assert "compiling" not in python("-c", fit).stderr


def test_the_compile_command_refuses_what_it_cannot_do(tmp_path, monkeypatch, capsys):
    assert main(["compile", "imput"]) == 1
    assert "Did you mean 'impute'" in capsys.readouterr().err
    (tmp_path / "file").touch()
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "file"))
    assert main(["compile"]) == 1
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
