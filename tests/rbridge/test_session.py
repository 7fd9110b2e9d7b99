import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import rbridge
from rbridge import session
from tests.rbridge.support import awkward_table, need_r

TABLE, COUNT = awkward_table()


@pytest.fixture(autouse=True)
def faults():
    need_r()
    session.call("source", {"file": str(Path(__file__).with_name("faults.R"))})


def fitted():
    return rbridge.PoissonGLM().fit(TABLE, COUNT)


def test_an_error_carries_rs_message_and_keeps_the_worker():
    pid = rbridge.worker_pid()
    with pytest.raises(rbridge.RError, match="no such luck"):
        session.call("fail")
    fitted()
    assert rbridge.worker_pid() == pid != os.getpid()


@pytest.mark.parametrize(
    ("function", "arguments", "timeout", "message"),
    [("crash", {}, None, "ended"), ("quit", {}, None, "ended"), ("nap", {"seconds": 60}, 0.2, "time limit")],
)
def test_a_fitted_model_outlives_the_worker(function, arguments, timeout, message):
    model = fitted()
    before = model.predict(TABLE)
    with pytest.raises(rbridge.RError, match=message):
        session.call(function, arguments, timeout=timeout)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(TABLE), before)


def test_a_prompt_cannot_hang_the_worker():
    assert session.call("prompt", timeout=60).value == [""]


def test_last_seconds_is_rs_own_time():
    session.call("nap", {"seconds": 0.05})
    assert rbridge.last_seconds() >= 0.05


def test_a_missing_package_comes_with_its_command():
    with pytest.raises(rbridge.RMissingError, match=r'install.packages\(c\("absent"'):
        session.call("list", packages=["absent"])


def test_threads_get_their_own_answers():
    def mean_of(scale):
        return rbridge.PoissonGLM().fit(TABLE, COUNT * scale).predict(TABLE).mean()

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(mean_of, range(1, 9))), COUNT.mean() * np.arange(1, 9))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_its_own_worker():
    model, pid = fitted(), rbridge.worker_pid()
    expected = model.predict(TABLE)
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if (model.predict(TABLE) == expected).all() and rbridge.worker_pid() != pid else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_array_equal(model.predict(TABLE), expected)
    assert rbridge.worker_pid() == pid


def test_under_reticulate_the_users_session_is_untouched():
    need_r("reticulate")
    script = """
    set.seed(1); before <- .Random.seed
    rbridge <- reticulate::import("rbridge")
    fit <- function(i) mean(rbridge$PoissonGLM()$fit(mtcars[2:4], mtcars$carb)$predict(mtcars[2:4]))
    means <- c(fit(), unlist(parallel::mclapply(1:2, fit, mc.cores = 2)), fit())
    stopifnot(all.equal(means, rep(mean(mtcars$carb), 4)), identical(before, .Random.seed), !exists("serve"))
    """
    command = [*session.call("rscript").value, "-e", script]
    environment = {**os.environ, "RETICULATE_PYTHON": sys.executable}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


def test_a_package_that_is_too_old_is_named_with_the_command_that_updates_it():
    with pytest.raises(
        rbridge.RError, match=r"stats is at .* 99.0 or newer. Run: install.packages\('stats'\)"
    ):
        session.call("require_version", {"name": "stats", "least": "99.0"})
