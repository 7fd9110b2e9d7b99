"""`load`: open a saved model of any kind."""

import os
from typing import Any

from qstat import archive
from qstat.errors import unknown


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save`, `--save` or R's `qstat_save()` wrote, in this release or an earlier one.

    Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        The model's file.

    Returns
    -------
    DPPMissForest, DPPMICE or QGLM
        The fitted model.

    Examples
    --------
    >>> import pathlib, tempfile, qstat
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "clinic.qstat")
    ...     qstat.DPPMissForest().fit(qstat.datasets.clinic()).save(path)
    ...     type(qstat.load(path)).__name__
    'DPPMissForest'
    """
    return archive.load_with(path, _restore)


def _restore(kind: str, state: dict[str, Any]) -> Any:
    if kind == "imputer":
        from qstat.api.estimators import estimator_of
        from qstat.imputation.saving import model_from_state

        return estimator_of(model_from_state(state))
    if kind == "qglm":
        from qstat.glm import restore

        return restore(state)
    raise unknown("kind of model", kind, ("imputer", "qglm"))
