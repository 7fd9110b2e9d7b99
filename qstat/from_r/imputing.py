"""Imputation for R. Only the filled cells go back, and R writes them into its own object."""

from qstat.api.visits import plan_visits
from qstat.arrays import Floats
from qstat.from_r.saved import from_bytes, to_bytes
from qstat.from_r.values import Fields, columns_of, fills_of, frame_of, options_of
from qstat.imputation import fitting
from qstat.imputation.model import Model
from qstat.imputation.options import DECLARATIONS, Options
from qstat.imputation.saving import check_saving


def declarations() -> Fields:
    """Each option under its R name."""
    return {
        declaration.r_name or name: {
            "name": name,
            "kind": declaration.kind,
            "refusal": declaration.python_only,
        }
        for name, declaration in DECLARATIONS.items()
    }


def impute(table: Fields, options: Fields) -> list[Fields]:
    frame, given = frame_of(table), options_of(options)
    where = given.pop("where", None)
    model, fills = fitting.fit(frame, Options.of(**given), where=where, for_new_rows=False)
    assert fills is not None
    model.schema.warn_of_carried_blanks(frame)
    return fills_of(fills, frame)


def fit(table: Fields, options: Fields, patient_values: bool = False) -> Fields:
    model = fitting.fit(frame_of(table), Options.of(**options_of(options)), fill=False)[0]
    # An R object is its own saved form, since saveRDS() cannot be refused.
    check_saving(model, patient_values=patient_values)
    return describe(model)


def transform(saved: bytearray, table: Fields, options: Fields) -> list[Fields]:
    model, frame = from_bytes(saved), frame_of(table)
    fills = model.fills(frame, **options_of(options))
    model.schema.warn_of_carried_blanks(frame)
    return fills_of(fills, frame)


def multiple(table: Fields, options: Fields) -> Fields:
    from qstat.inference.multiple import multiple_impute

    frame = frame_of(table)
    imputations = multiple_impute(frame, **options_of(options))
    return {
        "fills": fills_of(imputations.fills, frame),
        "modelled": [column.name for column in imputations.schema.modelled],
        "trace": columns_of(imputations.trace),
    }


def expand(table: Fields, options: Fields) -> list[Floats]:
    """For each column, the row of each of its cells, from 1, or 0 for a blank."""
    given = options_of(options)
    plan = plan_visits(frame_of(table), given.get("clusters", "auto"), given.get("time"), given.get("times"))
    return [rows + 1.0 for rows in plan.sources]


def describe(fitted: Model) -> Fields:
    return {
        "saved": to_bytes(fitted),
        "method": fitted.learner.title,
        "sampler": fitted.sampler_name,
        "n_rows": fitted.n_rows,
        "columns": columns_of(fitted.oob_errors.reset_index()),
        "roles": columns_of(fitted.schema.roles.reset_index()),
        "trace": columns_of(fitted.trace),
        "stop_reason": fitted.stop_reason,
        "decisions": fitted.decisions,
    }
