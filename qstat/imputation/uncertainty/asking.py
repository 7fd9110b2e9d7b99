"""From a user's table to its intervals, probabilities and draws, a chunk of rows at a time."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats, Ints, Seed
from qstat.errors import InputError, check_count, unknown
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.fills import Fills
from qstat.imputation.model import Model, NewRows
from qstat.imputation.uncertainty.answers import Drawn, answers_of, has_order
from qstat.kernels import threads
from qstat.seeds import generator
from qstat.wording import literal, setting

_CELLS_A_CHUNK = 1_000_000


def check_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {literal(level)}.")
    return float(level)


def check_ready(model: Model, *, calibrated: bool = True) -> None:
    """Refuse a model that cannot say how sure it is. Without `calibrated`, any draws will do."""
    if model.is_format_1:
        raise InputError(
            "This model was saved in format 1, which keeps no record of its errors. It needs refitting for "
            "intervals, probabilities and draws."
        )
    if not model.traits.knows_its_errors and (calibrated or not model.traits.draws):
        raise paper_refusal()


def paper_refusal() -> InputError:
    return InputError(
        "The paper's forests train on rows whose other fills have seen the answer, so their errors cannot "
        f"be calibrated. Fit without {setting('preset', 'paper')}."
    )


def intervals(
    model: Model, table: Any, level: float, *, n_jobs: int | None = None, warn: bool = True
) -> Fills:
    """Two fills of each blank: the low end and the high end. A category that has no order gets none."""
    level = check_level(level)
    check_ready(model)
    rows, answers = model.read(table, warn=warn), _answers(model)
    rows = rows._replace(cells=rows.cells & np.array(list(map(has_order, model.schema.modelled))))
    work, copies = partial(answers.intervals, level=level), answers.n_copies(level)
    return _fills(model, rows, _at_cells(work, rows.encoded, rows.cells, copies, n_jobs))


def seeds_for(m: int, random_state: Seed) -> Ints:
    return generator(random_state).integers(2**62, size=check_count("m", m))


def draws(model: Model, table: Any, seeds: Ints, *, n_jobs: int | None = None, warn: bool = True) -> Fills:
    """One joint draw of the blanks for each seed. A patient's follow the seed, and not the other patients."""
    check_ready(model, calibrated=False)
    rows, work = model.read(table, warn=warn), partial(_answers(model).draws, seeds=seeds)
    encoded = replace(rows.encoded, vary_copies=True)
    return _fills(model, rows, _at_cells(work, encoded, rows.cells, len(seeds), n_jobs))


def probabilities(
    model: Model, table: Any, name: Hashable | None = None, *, n_jobs: int | None = None, warn: bool = True
) -> tuple[list[tuple[Hashable, Any]], Floats]:
    """Each level of that category, or of all, with its column's name, and the (rows, levels) chances.

    They are NaN where the category does not apply.
    """
    columns, encoded, answers = model.schema.modelled, model.read(table, warn=warn).encoded, _answers(model)
    wanted = (
        [j for j, column in enumerate(columns) if column.levels] if name is None else [_category(model, name)]
    )
    levels = [(columns[j].name, level) for j in wanted for level in columns[j].levels]
    if not wanted:
        return levels, np.empty((encoded.n_rows, 0))
    check_ready(model)
    observed = [np.equal.outer(encoded.values[j], range(len(columns[j].levels))) for j in wanted]
    found, blank = np.hstack(observed, dtype=float), ~(encoded.values[wanted] >= 0).all(axis=0)

    def work(part: EncodedTable) -> Floats:
        return answers.probabilities(part, wanted)[np.newaxis]

    copies = max(answers.n_copies(0), len(levels) // len(columns))
    found[blank] = _at_cells(work, encoded, blank[:, np.newaxis], copies, n_jobs)[0].T
    return levels, found


def _category(model: Model, name: Hashable) -> int:
    described = next((column for column in model.schema.columns if column.name == name), None)
    if described is None:
        raise unknown("column", name, [column.name for column in model.schema.columns])
    if described.role == "number":
        raise InputError(
            f"Column {name!r} is a number, so it has intervals and no probabilities. If its values are codes, "
            "list it under `categorical`."
        )
    if not described.is_modelled:
        raise InputError(f"Column {name!r} is not modelled: {described.reason}.")
    return model.schema.modelled.index(described)


def _answers(model: Model) -> Drawn:
    return answers_of(model.chain, model.schema.modelled, model.clustering)


def _fills(model: Model, rows: NewRows, values: list[Floats]) -> Fills:
    return model.fills_from(rows, [list(one) for one in zip(*values, strict=True)])


def _at_cells(
    work: Callable[[EncodedTable], Floats], table: EncodedTable, cells: Bools, copies: int, n_jobs: int | None
) -> list[Floats]:
    """`work` gives (columns, answers, rows) for a chunk. The result has each column's (answers, its `cells`)."""
    places = np.arange(table.n_rows)
    if not table.visits and not table.vary_copies:
        places = np.flatnonzero(cells.any(axis=1))
        table = table.take(places)

    def answer(chunk: tuple[slice | Ints, EncodedTable]) -> tuple[list[Ints], list[Floats]]:
        rows, found = places[chunk[0]], work(chunk[1])
        marks = cells[rows].T
        return [rows[own] for own in marks], [each[:, own] for each, own in zip(found, marks, strict=True)]

    with threads(n_jobs) as pool:
        size = min(_CELLS_A_CHUNK // len(table.values), max(2048, table.n_rows * copies // pool.count))
        rows, found = zip(*pool.map(answer, table.chunks(size // copies + 1)), strict=True)
    return [
        np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(own), kind="stable")]
        for own, parts in zip(zip(*rows, strict=True), zip(*found, strict=True), strict=True)
    ]
