"""The process that holds R. It runs as a script, so that it loads neither pandas nor scikit-learn."""

import os
import pickle
import shutil
import sys
import threading
from io import BufferedReader
from pathlib import Path
from queue import Queue
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


def _to_r(value: Any, r: Any, source: BufferedReader) -> Any:
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        return r.baseenv["list"](**{name: _to_r(item, r, source) for name, item in value.items()})
    if isinstance(value, tuple):  # An array follows the request, and is read straight into R's memory.
        vector = r.baseenv["vector"](value[0], float(value[1]))
        if value[1]:
            source.readinto(np.asarray(vector))
        return vector
    if isinstance(value, bytes):
        return r.ByteSexpVector.from_memoryview(memoryview(value))
    if isinstance(value, list | str):
        return r.StrSexpVector([value] if isinstance(value, str) else value)
    return r.BoolSexpVector([value]) if isinstance(value, bool) else r.FloatSexpVector([float(value)])


def _from_r(value: Any, r: Any) -> Any:
    if isinstance(value, r.ListSexpVector):
        names = value.do_slot("names")
        return {name: _from_r(item, r) for name, item in zip(names, value, strict=True)}
    if isinstance(value, r.FloatSexpVector):
        return np.array(value.memoryview())
    if isinstance(value, r.ByteSexpVector):
        return np.asarray(value).tobytes()
    return list(value) if isinstance(value, r.StrSexpVector) else None


def _listen(source: BufferedReader, requests: "Queue[Any]", r_folder: str) -> None:
    """Read on a thread of its own, so that the worker ends with its parent even in the middle of a fit."""
    try:
        while True:
            requests.put(pickle.load(source))
            requests.join()  # until its arrays have been read too
    finally:
        shutil.rmtree(r_folder, ignore_errors=True)
        os._exit(0)


def main() -> None:
    # The pipes move aside: R's packages print, and some prompt.
    source, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    try:
        import rpy2.rinterface as r
        from rpy2.rinterface_lib import callbacks, embedded

        embedded.set_initoptions(("rbridge", "--quiet", "--no-save", "--no-restore"))  # type: ignore[arg-type]
        callbacks.consolewrite_print = lambda s: None
        r.initr(interactive=False)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    for script in sorted((Path(__file__).parent / "R").glob("*.R")):
        r.baseenv["source"](str(script))
    serve, pools = r.globalenv["serve"], ThreadpoolController()
    requests: Queue[Any] = Queue()
    threading.Thread(target=_listen, args=(source, requests, r.baseenv["tempdir"]()[0]), daemon=True).start()
    reply = None  # The first reply says that R is up.
    while True:
        pickle.dump(reply, replies, protocol=5)
        replies.flush()
        reply = None
        request = requests.get()
        threads, request = request["threads"], _to_r(request, r, source)
        requests.task_done()
        with pools.limit(limits=threads):
            reply = _from_r(serve(request), r)
        del request


if __name__ == "__main__":
    main()
