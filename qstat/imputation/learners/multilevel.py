"""Multiple imputation of clustered rows: each column is drawn from a mixed model, a cluster at a time."""

from collections.abc import Iterator

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.clusters.constants import VARIES
from qstat.imputation.clusters.donors import matched_levels, matched_values
from qstat.imputation.clusters.history import followed_levels, grows_by_factors, targets_of
from qstat.imputation.clusters.layout import as_times
from qstat.imputation.clusters.mixed import Design, Draw, State, draw
from qstat.imputation.clusters.terms import Panel
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.steps import Write
from qstat.imputation.learners.base import ColumnMethod, Learner, Turn
from qstat.imputation.learners.forests import ResidualForests
from qstat.imputation.numerics.column_models import NO_PRODUCTS
from qstat.imputation.numerics.interactions import supported_products
from qstat.imputation.numerics.truncation import redrawn_within
from qstat.imputation.options import Options

_MOST_LEVELS, _LEAST_OBSERVED = 32, 5  # Outside these, the usual matching serves.
_CLUSTERS_TO_CROSS = 100  # two constants
_FEW_VALUES, _HEAP, _SKEWED = 12, 0.2, 1.0  # A number that is so far from normal takes donors' values.


class _Shared:
    """What all columns and chains have in common."""

    def __init__(self, learner: ResidualForests, prepared: Prepared) -> None:
        clustering, visits, schema = prepared.clustering, learner.table.visits, prepared.schema
        assert clustering is not None and visits is not None
        self.clustering, self.visits = clustering, visits
        self.panel = Panel(clustering, visits, visits.time)
        names, time = clustering.layout.names(schema)
        modelled = [column.name for column in schema.modelled]
        self.clock = modelled.index(time) if time in modelled else None
        # The model has the clusters and the time in its own way.
        self.structural = [j for j, name in enumerate(modelled) if name in names or name == time]
        self.owners = np.repeat(np.arange(len(modelled)), np.diff(learner.coding.starts))

    def panel_of(self, filling: Filling) -> Panel:
        """Where times are blank, the chain's current ones put the rows in order."""
        if self.clock is None or not filling.blank[self.clock].any():
            return self.panel
        time = as_times(filling.values[self.clock], self.clustering.layout.level_times)
        return Panel(self.clustering, self.visits, time)


class MixedModel:
    """A `ColumnMethod`. A constant has one row a cluster in its model, and any other column one a visit."""

    def __init__(self, shared: _Shared, learner: ResidualForests, column: int, targets: list[int]) -> None:
        self.shared, self.column, self.level = shared, column, int(shared.clustering.constants[column])
        dims, panel = learner.predictors[column], shared.panel
        self.dims = dims[~np.isin(shared.owners[dims], shared.structural)]
        if self.level != VARIES:  # A cluster's mean of a number says enough, without its normal score's.
            owners = shared.owners[self.dims]
            self.dims = self.dims[self.dims - learner.coding.starts[owners] < learner.coding.outputs[owners]]
        blank = learner.blank
        together = blank[:, blank[column]].mean(axis=1) > 0.5
        self.companions = [other for other in targets if together[other] and other != column]
        values = self._values(learner.table.values[column], panel)
        self.observed = observed = values[~np.isnan(values)]
        n_levels = int(learner.coding.n_levels[column])
        self.levels = followed_levels(observed, n_levels, _MOST_LEVELS)
        counts = np.unique(observed, return_counts=True)[1]
        few = len(counts) <= min(_FEW_VALUES, len(observed) / 3)
        self.matches = bool(n_levels or few or counts.max() > max(2, _HEAP * len(observed)))
        self.logged = False
        if not self.matches and self.level == VARIES:
            self.logged = grows_by_factors(observed, panel.series.take(~np.isnan(values)).first)
        self.products: Ints = NO_PRODUCTS
        self.start: State | None = None

    def prepare(self, coded: Floats, values: Floats, starts: Ints) -> None:
        """One trial fit gives the chains their start, and shows which products of columns the data call for."""
        panel, rng = self.shared.panel, np.random.default_rng(self.column)
        values = self._values(values, panel)
        seen, targets = ~np.isnan(values), self._targets(values)[0]
        drawn = draw(self._design(coded, panel, seen, self.companions), targets, seen, None, rng)
        self.start = drawn.state._replace(is_shared=True)
        if self.level == VARIES:
            self.products = supported_products(
                coded[panel.order[seen]], (targets - drawn.means)[seen], self.dims, starts
            )
            if self.shared.visits.n_patients < _CLUSTERS_TO_CROSS:
                varies = self.shared.clustering.constants[self.shared.owners[self.products]] == VARIES
                self.products = self.products[varies.any(axis=1)]

    def __call__(self, filling: Filling, turn: Turn) -> Iterator[Fitted]:
        panel, rng = self.shared.panel_of(filling), np.random.default_rng(turn.seed)
        values = self._values(filling.table.values[self.column], panel)
        seen, (targets, centre, spread) = ~np.isnan(values), self._targets(values)
        # First fills know nothing of the patient, and columns that are blank together would pass that on.
        unready = [j for j in self.companions if turn.round == 0 and (MixedModel, j) not in turn.memory]
        key, design = (MixedModel, self.column), self._design(filling.coded, panel, seen, unready)
        drawn = draw(design, targets, seen, turn.memory.get(key, self.start), rng)
        turn.memory[key] = drawn.state
        errors = targets[seen] - drawn.means[seen]
        if self.matches or (len(errors) > 100 and _is_skewed(errors[:, 0] / drawn.sds[seen])):
            values[~seen] = self._matched(values, drawn, panel, rng)
        else:
            numbers = drawn.values[~seen, 0] * spread + centre
            values[~seen] = np.exp(numbers) if self.logged else numbers
            if self.level == VARIES and (limits := filling.limits(self.column, panel.order[~seen])):
                values[~seen] = self._within(
                    limits, values[~seen], drawn, seen, errors, (centre, spread), rng
                )
        values = values if self.level == VARIES else values[panel.levels[self.level]]
        blank = filling.blank[self.column, panel.order]
        step = Write(np.array([self.column]), panel.order[blank], values[blank])
        yield Fitted(step, turn.round, [float(np.sqrt(2 * np.mean(errors**2)))])

    def _values(self, column: Floats, panel: Panel) -> Floats:
        """One for each row of the model."""
        if self.level == VARIES:
            return column[panel.order]
        values = np.full(panel.levels[self.level].max() + 1, np.nan)
        np.fmax.at(values, panel.levels[self.level], column[panel.order])
        return values

    def _targets(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Standardised, with their centres and spreads."""
        seen = ~np.isnan(values)
        targets = targets_of(np.where(seen, values, 1), self.levels, self.logged)
        centre, spread = targets[seen].mean(axis=0), targets[seen].std(axis=0)
        return (targets - centre) / spread, centre, spread

    def _design(self, coded: Floats, panel: Panel, seen: Bools, skipped: list[int]) -> Design:
        owners, dims, products = self.shared.owners, self.dims, self.products
        if skipped:
            dims = dims[~np.isin(owners[dims], skipped)]
            products = products[~np.isin(owners[products], skipped).any(axis=1)]
        features = coded.take(dims, axis=1).take(panel.order, axis=0)
        varies = self.shared.clustering.constants[owners[dims]] == VARIES
        if self.level != VARIES:
            return panel.cluster_design(
                features.astype(np.float64), varies, seen, max(1, len(self.levels)), self.level
            )
        # The bound keeps two columns from driving each other's draws ever further out.
        crossed = np.clip(coded[:, products], -3, 3).prod(axis=2)[panel.order]
        return panel.row_design(
            features, varies, crossed, seen, max(1, len(self.levels)), is_number=not self.matches
        )

    def _within(
        self,
        limits: tuple[Floats, Floats],
        values: Floats,
        drawn: Draw,
        seen: Bools,
        errors: Floats,
        scaling: tuple[Floats, Floats],
        rng: np.random.Generator,
    ) -> Floats:
        """Draws that a rule forbids are made again, so that they do not pile up at its limit."""
        centres, scales = drawn.means[~seen, 0] * scaling[1] + scaling[0], drawn.sds[~seen] * scaling[1]
        if self.logged:
            centres, scales = np.exp(centres), np.exp(centres) * scales
        scores = errors[:, 0] / drawn.sds[seen]
        return redrawn_within(values, *limits, centres, scales, scores, rng.random(len(values)))

    def _matched(self, values: Floats, drawn: Draw, panel: Panel, rng: np.random.Generator) -> Floats:
        """Donors come from a bootstrap of the clusters, so that they carry their own uncertainty."""
        blank = np.isnan(values)
        clusters = panel.series.patients if self.level == VARIES else np.arange(len(values))
        present, own = np.unique(clusters[~blank], return_inverse=True)
        counts = np.bincount(rng.integers(len(present), size=len(present)), minlength=len(present))
        donors = np.repeat(np.flatnonzero(~blank), counts[own])
        means, scores = drawn.means, (drawn.values - drawn.means)[blank] / drawn.sds[blank, np.newaxis]
        if len(self.levels) < 2:
            return matched_values(means[donors, 0], values[donors], means[blank, 0], scores[:, 0])
        indicators = targets_of(values[donors], self.levels, False)
        return self.levels[matched_levels(means[donors], indicators, means[blank], scores)].astype(float)


def _is_skewed(scores: Floats) -> bool:
    return bool(abs(np.mean(scores * scores * scores)) > _SKEWED * np.mean(scores * scores) ** 1.5)


def multilevel_methods(learner: Learner, prepared: Prepared, options: Options) -> dict[int, ColumnMethod]:
    if not (prepared.clustering and prepared.for_pooling and isinstance(learner, ResidualForests)):
        return {}
    shared = _Shared(learner, prepared)
    targets = [
        column
        for column in prepared.incomplete
        if column not in shared.structural and learner.coding.n_levels[column] <= _MOST_LEVELS
    ]
    models = {column: MixedModel(shared, learner, column, targets) for column in targets}
    methods: dict[int, ColumnMethod] = {}
    for column, model in models.items():
        if len(model.observed) >= _LEAST_OBSERVED and model.observed.min() < model.observed.max():
            model.prepare(learner.first.completed, learner.table.values[column], learner.coding.starts)
            methods[column] = model
    return methods
