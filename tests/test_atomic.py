import os
import signal
import stat
import subprocess
import sys

import pytest

from qstat import atomic
from qstat.atomic import atomic_path

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and rights")
STOPPED_WRITE = """
import signal, sys
from qstat.atomic import atomic_path
with atomic_path(sys.argv[1]) as draft:
    draft.write_text("patients")
    signal.raise_signal(int(sys.argv[2]))
"""


def write(path):
    with atomic_path(path) as draft:
        draft.write_text("new")
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_stopped_write_leaves_only_the_old_file(name, tmp_path):
    target, number = tmp_path / "out.csv", getattr(signal, name)
    target.write_text("old")
    # Under nohup or a shell's &, the child would inherit an ignored signal.
    reset = f"import signal; signal.signal({number}, signal.SIG_DFL if {number} != 2 else signal.default_int_handler)"
    done = subprocess.run(
        [sys.executable, "-c", reset + STOPPED_WRITE, target, str(number)], capture_output=True
    )
    assert done.returncode == -number
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_a_programs_own_handler_is_left_alone(tmp_path):
    heard = []
    before = signal.signal(signal.SIGTERM, lambda number, _: heard.append(number))
    try:
        with atomic_path(tmp_path / "out") as draft:
            signal.raise_signal(signal.SIGTERM)
            draft.write_text("new")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert heard == [signal.SIGTERM]
    write(tmp_path / "out")
    assert signal.getsignal(signal.SIGTERM) == before


@posix
def test_a_new_file_has_ordinary_rights_and_an_old_one_keeps_its_own(tmp_path):
    plain = tmp_path / "plain"
    plain.touch()
    assert write(tmp_path / "new") == stat.S_IMODE(plain.stat().st_mode)
    plain.chmod(0o600)
    os.utime(plain, (0, 0))
    assert write(plain) == 0o600
    assert plain.stat().st_mtime > 0


@posix
def test_one_groups_rights_never_pass_to_another(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    shared = tmp_path / "shared"
    shared.touch(0o640)
    groups = {12345} if os.geteuid() == 0 else set(os.getgroups()) - {shared.stat().st_gid}
    if not groups:
        pytest.skip("needs a user who is in two groups")
    os.chown(shared, -1, group := groups.pop())
    assert (write(shared), shared.stat().st_gid) == (0o640, group)
    monkeypatch.setattr(os, "chown", refuse)
    assert write(shared) == 0o600


@posix
def test_on_windows_only_a_new_files_draft_inherits_the_folders_rights(tmp_path, monkeypatch):
    def folder_mode(target):
        with atomic.draft_of(target) as draft:
            return stat.S_IMODE(draft.parent.stat().st_mode)

    (tmp_path / "ordinary").mkdir()
    (tmp_path / "old").touch()
    assert folder_mode(tmp_path / "new") == 0o700
    monkeypatch.setattr(atomic, "sys", type("sys", (), {"platform": "win32"}))
    assert folder_mode(tmp_path / "new") == stat.S_IMODE((tmp_path / "ordinary").stat().st_mode)
    assert folder_mode(tmp_path / "old") == 0o700
