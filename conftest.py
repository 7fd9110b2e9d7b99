"""The examples in docstrings run as tests, each in an empty folder."""

import re
from importlib.util import find_spec

import pytest

collect_ignore = [] if find_spec("qiskit") else ["qstat/quantum"]


@pytest.fixture(autouse=True)
def _prepare_example(request: pytest.FixtureRequest) -> None:
    if not isinstance(request.node, pytest.DoctestItem):
        return
    request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    if request.node.name.startswith("rbridge."):
        import rbridge
        from tests.rbridge.support import need_r

        need_r()
        source = "".join(example.source for example in request.node.dtest.examples)
        for name in re.findall(r"rbridge\.([A-Z]\w+)\(", source):
            need_r(*getattr(rbridge, name)().packages())
