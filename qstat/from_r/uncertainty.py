"""Intervals, probabilities and draws for R."""

from qstat.from_r.saved import from_bytes
from qstat.from_r.values import Fields, fills_of, frame_of, options_of
from qstat.imputation import uncertainty
from qstat.imputation.uncertainty.tables import level_label
from qstat.tables.column import spell


def intervals(saved: bytearray, table: Fields, options: Fields) -> list[Fields]:
    frame, given = frame_of(table), options_of(options)
    return fills_of(uncertainty.intervals(from_bytes(saved), frame, given.pop("level", None), **given), frame)


def draws(saved: bytearray, table: Fields, options: Fields) -> list[Fields]:
    model, frame, given = from_bytes(saved), frame_of(table), options_of(options)
    seeds = uncertainty.seeds_for(given.pop("m"), given.pop("random_state"))
    fills = uncertainty.draws(model, frame, seeds, **given)
    model.schema.warn_of_carried_blanks(frame)
    return fills_of(fills, frame)


def probabilities(saved: bytearray, table: Fields, options: Fields) -> Fields:
    given = options_of(options)
    levels, chances = uncertainty.probabilities(from_bytes(saved), frame_of(table), **given)
    # R writes a logical value in capitals.
    pairs = ((name, str(level).upper() if isinstance(level, bool) else level) for name, level in levels)
    labels = [spell(level) if "name" in given else level_label(name, level) for name, level in pairs]
    return {"labels": labels, "chances": chances.ravel("F")}
