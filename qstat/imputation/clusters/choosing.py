"""The schema and the layout of a fit, from the options or else from the table."""

import sys
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from qstat.errors import InputError, unknown
from qstat.imputation.clusters.finding import Found, find_clusters, find_time
from qstat.imputation.clusters.labels import without_patients_labels
from qstat.imputation.clusters.layout import Layout
from qstat.imputation.clusters.names import Named, named
from qstat.imputation.clusters.source import Source
from qstat.imputation.options import Options, listed_names
from qstat.tables import MAX_LEVELS, Column, Schema
from qstat.tables.inference import warn_of_doubts
from qstat.wording import option_name, setting

_FEW_SITES = 32  # Up to this many are predictors, as any category is.
_ROWS_A_SITE = 10  # A smaller cluster may be a person, whose label must stay out of a model.


class Chosen(NamedTuple):
    schema: Schema
    layout: Layout | None = None
    lookahead: bool = True
    follows_histories: bool = False
    n_clusters: int = 0  # as far as a tally counts
    for_new_rows: bool = False
    for_pooling: bool = False
    shares_within_sites: bool = True  # Whether one patient's value of a site's constant may fill another's.
    is_news: bool = False

    def announce(self) -> None:
        if self.layout and self.is_news:
            advice = f"For independent rows, give {setting('clusters', False)}."
            print(f"qstat: {self.layout.describe(self.schema)} {advice}", file=sys.stderr)


def choose(
    source: Source, options: Options, *, for_new_rows: bool, for_pooling: bool = False, warn: bool = True
) -> Chosen:
    given = _given(options, source.names)
    if for_pooling and options.lookahead is not None and not options.lookahead:
        refused = setting("lookahead", False)
        raise InputError(
            f"Multiple imputation is unbiased only with all of a patient's visits, so drop {refused}."
        )
    searching = given is None and options.traits.uses_structure
    # An id may have more labels than a category can.
    crowded = [name for name in source.names if searching and _is_crowded_id(source, name)]
    schema = source.schema(_excluding(options, given or crowded))
    found = None
    if given:
        found = Found(given, None if options.time is False else options.time)
        if options.time is None:
            found = Found(given, find_time(source, schema, given))
    elif searching and (found := find_clusters(source, schema)) and options.time is not None:
        found = found._replace(time=None if options.time is False else options.time)
    if found is None and options.time is not None and options.time is not False:
        raise InputError(
            f"`{option_name('time')}` orders each patient's rows, and no patient's id was given or found. "
            f"Name it under `{option_name('clusters')}`."
        )
    if crowded and not (found and set(crowded) <= set(found.clusters)):
        schema = source.schema(_excluding(options, [name for name in crowded if found and name in found[0]]))
    chosen = Chosen(schema)
    if found:
        chosen = _clustered(source, schema, options, found, for_new_rows)
        chosen = chosen._replace(
            follows_histories=chosen.follows_histories and not for_pooling,  # Its draws have their own model.
            for_pooling=for_pooling,
            is_news=bool(options.progress)
            and (not given or (options.time is None and found.time is not None)),
        )
    if warn:
        warn_of_doubts(list(chosen.schema.columns))
    return chosen


def _clustered(source: Source, schema: Schema, options: Options, found: Found, for_new_rows: bool) -> Chosen:
    (*outer, inner), time = found
    if time in found.clusters:
        raise InputError(f"Column {time!r} cannot be both the id and the time.")
    lookahead = not for_new_rows if options.lookahead is None else bool(options.lookahead)
    sizes = {name: len(source.tally(name).counts) for name in found.clusters}
    sites = [
        name
        for name in (found.clusters if time is None else outer)
        if (name in outer or named(name) in (Named.GROUP, Named.PLACE))
        and 2 <= sizes[name] <= min(MAX_LEVELS, source.n_rows / _ROWS_A_SITE)
        and name not in listed_names(options.exclude)
    ]
    # A new row has no neighbours from its site, and its fills must not depend on other patients.
    alone = for_new_rows and inner in sites and not lookahead
    roles = {column.name: column.role for column in schema.columns}
    to_fill = [name for name in sites if roles[name] == "category" and source.tally(name).n_blank]
    predictors = [name for name in sites if sizes[name] <= _FEW_SITES or alone or name in to_fill]
    ids = [name for name in found.clusters if name not in predictors]
    if roles.get(time) in ("blank", "other"):
        raise InputError(f"Column {time!r} holds no times.")
    if any(roles[name] != "category" for name in predictors):
        coded = replace(options, categorical=[*listed_names(options.categorical), *predictors])
        schema = source.schema(_excluding(coded, ids))
    schema = Schema((_recast(column, ids, predictors) for column in schema.columns), named=schema.named)
    if not schema.modelled:
        raise InputError(f"The table has no column to model besides {inner!r}.")
    if alone:
        return Chosen(schema)
    if inner in ids:
        schema = without_patients_labels(source, schema, inner, is_private=for_new_rows)
    follows = inner in ids and (lookahead or time is not None)
    layout = Layout.of(schema, found.clusters, time)
    return Chosen(
        schema, layout, lookahead, follows, sizes[inner], for_new_rows, shares_within_sites=not for_new_rows
    )


def _recast(column: Column, ids: list[Hashable], sites: list[Hashable]) -> Column:
    if column.name in ids:
        return Column(column.name, "id", reason="it groups the rows", dtype=column.dtype)
    # A site's numbers are codes beyond doubt.
    return replace(column, doubtful=None) if column.name in sites and not column.missing_codes else column


def _given(options: Options, names: list[Hashable]) -> list[Hashable] | None:
    """None if the clusters are to be found."""
    clusters = options.clusters
    if options.time is True or clusters is True:
        raise InputError(
            f"`{option_name('clusters')}` and `{option_name('time')}` take the names of columns."
        )
    times = [] if options.time is False else listed_names(options.time)
    if times and times != [options.time]:
        raise InputError(f"`{option_name('time')}` takes the name of one column, not {options.time!r}.")
    given = None if clusters is None or listed_names(clusters) == ["auto"] else listed_names(clusters)
    given = [] if clusters is False else given
    for name in [*(given or ()), *times]:
        if name not in names:
            raise unknown("column", name, names)
    if given and not options.traits.uses_structure:
        raise InputError(
            f"The paper's method treats rows as independent, so drop `{option_name('clusters')}`."
        )
    return given and list(dict.fromkeys(given))


def _excluding(options: Options, names: list[Hashable]) -> Options:
    return replace(options, exclude=[*listed_names(options.exclude), *names]) if names else options


def _is_crowded_id(source: Source, name: Hashable) -> bool:
    if named(name) == Named.NOTHING or source.n_rows <= MAX_LEVELS:
        return False
    counts = source.tally(name).counts
    return len(counts) > MAX_LEVELS and bool(counts.mean() >= 2)
