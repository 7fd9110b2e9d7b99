"""What calling from R adds to Python's time, once Python has started. Needs R with reticulate."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import qstat
from qstat.from_r.values import Fields, frame_of

ROOT = Path(__file__).parent.parent


def calls(holed: Fields, complete: Fields, threads: int) -> dict[str, Callable[[], Any]]:
    """What a Python user would run, on frames that are made before the clock starts."""
    table, whole = (frame_of(coded).copy() for coded in (holed, complete))
    options = {"n_jobs": threads, "progress": False}
    imputer = qstat.DPPMissForest(**options).fit(table)
    return {
        "dpp_impute": lambda: qstat.impute(table, **options),
        "dpp_imputer": lambda: qstat.DPPMissForest(**options).fit(table),
        "predict": lambda: imputer.transform(table),
        "qglm": lambda: qstat.QGLM.from_formula("visits ~ .", whole),
    }


def install(folder: Path) -> Path:
    """An R library with this checkout's package, whose Python half is the checkout, with its compiled kernels."""
    source, library = folder / "source", folder / "library"
    shutil.copytree(ROOT / "R", source / "R")
    for name in ("DESCRIPTION", "NAMESPACE"):
        shutil.copy(ROOT / name, source)
    library.mkdir()
    subprocess.run(["R", "CMD", "INSTALL", "-l", library, source], check=True, capture_output=True)
    (library / "qstat" / "python").symlink_to(ROOT)
    return library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 5000, 100_000])
    options = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    with TemporaryDirectory() as folder:
        libraries = os.pathsep.join([str(install(Path(folder))), os.environ.get("R_LIBS", "")])
        environment = os.environ | {"R_LIBS": libraries, "RETICULATE_PYTHON": sys.executable}
        numbers = map(str, [options.threads, options.repeats, *options.rows])
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), *numbers]
        lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    print("| Call | Rows | From Python (ms) | From R (ms) | Added |\n| --- | ---: | ---: | ---: | ---: |")
    for name, n_rows, *seconds in map(str.split, lines):
        python, r = (1000 * float(value) for value in seconds)
        print(f"| `{name}` | {int(n_rows):,} | {python:.1f} | {r:.1f} | {r / python - 1:+.1%} |")


if __name__ == "__main__":
    main()
