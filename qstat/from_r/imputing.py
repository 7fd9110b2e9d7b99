"""Imputation for R. Only the filled cells go back, and R writes them into its own object."""

from qstat.from_r.saved import from_bytes, to_bytes
from qstat.from_r.values import Fields, columns_of, fills_of, frame_of, options_of
from qstat.imputation import methods, model


def impute(table: Fields, options: Fields) -> list[Fields]:
    return fills_of(methods.impute(frame_of(table), **options_of(options)), table)


def fit(table: Fields, options: Fields) -> Fields:
    return describe(model.fit(frame_of(table), methods.recipe_for(**options_of(options)), fill=False)[0])


def transform(saved: bytearray, table: Fields, options: Fields) -> list[Fields]:
    return fills_of(from_bytes(saved).transform(frame_of(table), **options_of(options)), table)


def multiple(table: Fields, options: Fields) -> Fields:
    from qstat.inference.multiple import multiple_impute

    imputations = multiple_impute(frame_of(table), **options_of(options))
    return {
        "fills": [fills_of(filled, table) for filled in imputations],
        "modelled": [column.name for column in imputations.schema.modelled],
        "trace": columns_of(imputations.trace),
    }


def describe(fitted: model.Model) -> Fields:
    return {
        "saved": to_bytes(fitted),
        "method": "MICE" if fitted.chain.settings.draws else "MissForest",
        "sampler": fitted.sampler_name,
        "n_rows": fitted.n_rows,
        "columns": columns_of(fitted.oob_errors.reset_index()),
        "roles": columns_of(fitted.schema.roles.reset_index()),
        "trace": columns_of(fitted.trace),
        "stop_reason": fitted.stop_reason,
        "decisions": fitted.decisions,
    }
