"""Every public name has a NumPy-style docstring. pytest runs their examples as doctests."""

import inspect
import re
from importlib import import_module

import pytest

MODULES = ("qstat", "qstat.datasets", "qstat.dpp", "qstat.quantum", "qstat.tables.files", "rbridge")
# Still to be written. This list may only shrink.
OWED = {}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(("qstat", "rbridge"))


def public_names():
    """Each exported function and class."""
    for module in MODULES:
        for name in import_module(module).__all__:
            if is_ours(thing := getattr(import_module(module), name)):
                yield f"{module}.{name}", thing


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-{{3,}}$|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def faults(thing, needs_example=True):
    text = inspect.getdoc(thing) if inspect.isfunction(thing) or inspect.ismethod(thing) else thing.__doc__
    text = inspect.cleandoc(text or "")
    if not text:
        return ["no docstring"]
    is_class = inspect.isclass(thing)
    found = ["no example"] if needs_example and ">>> " not in section(text, "Examples") else []
    if is_class and not is_ours(thing.__init__):
        return found
    # A class of results, which users read and do not make, lists its attributes instead.
    listed = section(text, "Parameters") + section(text, "Other Parameters")
    if is_class and not listed and section(text, "Attributes"):
        return found
    named = {
        name for line in re.findall(r"^\S[^:\n]*", listed, re.MULTILINE) for name in re.findall(r"\w+", line)
    }
    signature = inspect.signature(thing)
    found += [f"no parameter {name}" for name in signature.parameters if name not in {*named, "self"}]
    returns = not is_class and signature.return_annotation not in (None, "None")
    if returns and not section(text, "Returns") + section(text, "Yields"):
        found.append("no Returns")
    return found


def all_faults(thing):
    found = faults(thing)
    if inspect.isclass(thing):
        for name, method in inspect.getmembers(thing, inspect.isroutine):
            if not name.startswith("_") and is_ours(method):
                found += [f"{name}: {fault}" for fault in faults(method, needs_example=False)]
    return found


@pytest.mark.parametrize(("name", "thing"), [pytest.param(*pair, id=pair[0]) for pair in public_names()])
def test_a_public_name_has_parameters_returns_and_an_example(name, thing):
    if name in OWED and all_faults(thing):
        pytest.xfail("its docstring is still to be written")
    assert all_faults(thing) == []


def test_each_gap_is_found():
    def add(first, second) -> int:
        """Add, with no word of the second.

        Parameters
        ----------
        first : int
            Not the second.
        """

    assert faults(add) == ["no example", "no parameter second", "no Returns"]
