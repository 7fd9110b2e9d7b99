import rbridge
from qstat.cli import doctor, main
from tests.rbridge.support import need_r


def test_missing_parts_come_with_their_commands(monkeypatch, capsys):
    rbridge.stop()
    monkeypatch.setattr("rbridge.session.find_spec", lambda name: None)
    monkeypatch.setitem(doctor._EXTRAS, "quantum", ("Quantum circuits", "no-such-library"))
    assert main(["doctor"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert 'no-such-library missing To install: pip install ".[quantum]"' in said
    assert "could not be checked" in said and 'pip install ".[r]"' in said and "numpy missing" not in said


def test_an_r_that_cannot_start_is_reported(monkeypatch, capsys, tmp_path):
    need_r()
    rbridge.stop()
    monkeypatch.setenv("R_HOME", str(tmp_path))
    assert main(["doctor"]) == 0
    assert "R did not start" in capsys.readouterr().out


def test_only_missing_r_packages_are_offered(monkeypatch, capsys):
    need_r()
    monkeypatch.setattr(doctor, "_R_PACKAGES", ("stats", "absent"))
    main(["doctor"])
    said = " ".join(capsys.readouterr().out.split())
    assert f"stats {rbridge.versions()['R']}" in said and 'install.packages(c("absent")' in said
