"""The manual as a site. `make docs` builds it in build/docs, and fails on any warning."""

from typing import Any

import qstat

project, release = "qstat", qstat.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"qstat {release}"
html_show_copyright = html_copy_source = False

myst_enable_extensions = ["colon_fence"]
myst_heading_anchors = 4
default_role = "code"  # Docstrings quote code in single backticks.
smartquotes_action = "D"  # Dashes only: curly quotes could not be copied into code.

autodoc_default_options = {"members": True, "imported-members": True, "inherited-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"


def _is_borrowed(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool | None:
    """Leave out what scikit-learn and Qiskit add to our classes, and fields that the class's docstring lists."""
    function = member.fget if isinstance(member, property) else member
    is_ours = str(getattr(function, "__module__", "")).startswith(("qstat", "rbridge"))
    return None if is_ours else True


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _is_borrowed)
