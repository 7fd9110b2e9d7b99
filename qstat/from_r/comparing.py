"""Comparisons for R. R's own models run in rbridge's worker process, never in the calling session."""

import pandas as pd

from qstat import compare
from qstat.from_r.values import Fields, columns_of, frame_of, options_of


def run(kind: str, table: Fields, options: Fields, file: str | None) -> Fields:
    method = compare.compare_imputers if kind == "imputers" else compare.compare_regressors
    comparison = method(frame_of(table), **options_of(options))
    if file is not None:
        comparison.to_html(file)
    about = {"kind": comparison.kind, "notes": comparison.notes, "overlap": comparison.overlap}
    return {"table": columns_of(comparison.table), "about": about}


def summarise(table: Fields, about: Fields, reference: str | None) -> Fields:
    scores: pd.DataFrame = frame_of(table)
    comparison = compare.Comparison(about["kind"], scores, dict(about["notes"]), {}, {}, about["overlap"])
    return {"table": columns_of(comparison.summary(reference)), "finding": comparison.finding}
