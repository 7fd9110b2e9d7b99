"""Each page's examples run from the top, in an empty folder. `.ci/check-r` runs those in R."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.rbridge.support import need_r

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The only shell lines that are left out: those that install, and the benchmarks.
NOT_RUN = re.compile(r"^(pip install |make |\S*python -m benchmarks\.).*\n", re.MULTILINE)
SCHEDULER = "tcp://HOST:8786"


def blocks(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def examples(page):
    found = [(kind, NOT_RUN.sub("", code) if kind == "sh" else code) for kind, code in blocks(page)]
    return [(kind, code) for kind, code in found if kind in ("python", "sh") and code]


@pytest.fixture
def scheduler():
    """Gives the address of a cluster in this process, which starts when it is asked for."""
    with ExitStack() as stack:

        def start():
            from distributed import LocalCluster

            options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
            cluster = LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)
            return stack.enter_context(cluster).scheduler_address

        yield start


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, scheduler):
    if page.name == "rbridge.md":
        need_r("missForest", "mice", "statmod")
    if page.name == "photonic.md":
        pytest.importorskip("strawberryfields", reason="needs Strawberry Fields: make test-photonic runs it")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    address = scheduler() if SCHEDULER in page.read_text("utf-8") else SCHEDULER
    names = {"__name__": "example"}
    for kind, code in examples(page):
        code = code.replace(SCHEDULER, address)
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        result = subprocess.run(["sh", "-ex"], input=code, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        for output in re.findall(r" (?:-o|--save|--report|--plot) (\S+)", code):
            assert Path(output).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_only_a_real_device_keeps_a_block_from_running(page):
    for kind, code in blocks(page):
        assert kind in ("python", "sh", "r") or (kind == "py" and '"ibm_' in code), code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, heading in (
        link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
