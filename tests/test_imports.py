import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "qstat"
ABOVE = {"cli", "from_r", "compare", "rbridge", "quantum"}
MAY_NOT_IMPORT = {
    "dpp": ABOVE | {"imputation", "glm", "forest", "tables"},
    "forest": ABOVE | {"imputation", "glm"},
    "tables": ABOVE | {"imputation", "glm", "forest", "dpp"},
    "imputation": ABOVE | {"glm"},
    "glm": ABOVE | {"imputation"},
    "quantum": ABOVE - {"quantum"} | {"imputation", "glm", "forest"},
    "report": ABOVE,
    "compare": {"cli", "from_r"},
}
OPTIONAL = {"qiskit", "rpy2", "xgboost", "matplotlib", "dask", "polars", "rbridge"}


@pytest.mark.parametrize("part", MAY_NOT_IMPORT)
def test_imports_point_one_way(part):
    imported = set()
    for path in (PACKAGE / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {
                    f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names
                }
    parts = {
        name.removeprefix("qstat.").split(".")[0]
        for name in imported
        if name.startswith(("qstat", "rbridge"))
    }
    assert not parts & MAY_NOT_IMPORT[part]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "import qstat.cli\ntry: qstat.cli.main(['--help'])\nexcept SystemExit: pass",
            {"numpy", "pandas", "numba"},
        ),
        ("import qstat; qstat.impute(qstat.datasets.clinic(50))", OPTIONAL | {"sklearn"}),
        ("from qstat import DPPMICE, QGLM, DPPForestRegressor, multiple_impute, pool", OPTIONAL),
    ],
)
def test_only_what_is_used_is_loaded(code, unwanted):
    script = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.splitlines()[-1].split())
