"""Imputation with determinantal forests, and a GLM whose link a photonic circuit learns."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. They load at first use, so that `qstatkit --help` is quick.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("datasets", "dpp", "quantum")]  # quantum needs an extra.
