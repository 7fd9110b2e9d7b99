import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import qstat

ROOT = Path(__file__).parents[1]
# A part imports only from the layers below its own. Modules at the package's top serve all of them.
LAYERS = [
    {"__main__"},
    {"cli", "from_r"},
    {"compare"},
    {"report", "datasets", "rbridge", "api"},
    {"inference", "partitioned"},
    {"imputation", "glm", "quantum"},
    {"forest"},
    {"dpp", "tables"},
]
HEIGHT = {part: len(LAYERS) - depth for depth, layer in enumerate(LAYERS) for part in layer}
# A quantum sampler is passed in, so only these parts make one.
MAY_IMPORT_QUANTUM = {"cli", "from_r", "compare", "quantum"}
OPTIONAL = {"qiskit", "rpy2", "xgboost", "matplotlib", "dask", "polars", "rbridge"}

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("qstat", "rbridge")
    for path in (ROOT / package).rglob("*.py")
}
EXPORTS = {
    alias.name: f"qstat.{node.module or alias.name}"
    for node in ast.parse((ROOT / "qstat" / "__init__.pyi").read_text("utf-8")).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}


def home_of(module, name):
    if module == "qstat" and name in EXPORTS:
        return EXPORTS[name]
    return f"{module}.{name}" if f"{module}.{name}" in FILES else module


def imports_in(source):
    """Wherever they stand: at the top, in a function, under TYPE_CHECKING, or in a call of import_module."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                found |= {alias.name for alias in names}
            case ast.ImportFrom(module=module, names=names):
                found |= {home_of(module, alias.name) for alias in names}
            case ast.Attribute(value=ast.Name(id="qstat"), attr=name):
                found.add(home_of("qstat", name))
            case ast.Call(func=ast.Name(id="import_module"), args=[ast.Constant(value=module)]):
                found.add(module)
    return found & FILES.keys()


IMPORTS = {module: imports_in(path.read_text("utf-8")) for module, path in FILES.items()}


def cycles_in(imports):
    _, groups = connected_components(
        np.array([[b in imports[a] for b in imports] for a in imports]), connection="strong"
    )
    members = [
        {name for name, own in zip(imports, groups, strict=True) if own == group} for group in set(groups)
    ]
    return [cycle for cycle in members if len(cycle) > 1]


def part_of(module):
    return module.removeprefix("qstat.").split(".")[0]


def test_hidden_imports_and_long_cycles_are_found():
    source = "if TYPE_CHECKING:\n  from qstat.dpp import sampler\ndef f():\n  from qstat import InputError"
    assert imports_in(source) == {"qstat.dpp.sampler", "qstat.errors"}
    assert cycles_in({"a": {"b"}, "b": {"c"}, "c": {"a", "d"}, "d": set()}) == [{"a", "b", "c"}]


def test_there_is_no_import_cycle():
    assert not [sorted(cycle) for cycle in cycles_in(IMPORTS)]


def test_imports_point_down_the_layers():
    assert {path.parent.name for path in ROOT.glob("qstat/*/__init__.py")} <= HEIGHT.keys()
    wrong = set()
    for module, imported in IMPORTS.items():
        own = part_of(module)
        for part in {part_of(name) for name in imported} & HEIGHT.keys() - {own}:
            if HEIGHT[part] >= HEIGHT.get(own, 0) or (part == "quantum" and own not in MAY_IMPORT_QUANTUM):
                wrong.add((module, part))
    assert not wrong


def test_the_stub_that_editors_read_gives_every_public_name():
    assert set(qstat.__all__) == EXPORTS.keys() - {"datasets", "dpp", "quantum"}
    assert all(getattr(qstat, name).__name__ == name for name in qstat.__all__)
    with pytest.raises(AttributeError):
        qstat.no_such_name  # noqa: B018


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
