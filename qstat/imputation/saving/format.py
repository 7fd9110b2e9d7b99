"""The fields of a saved imputer, format 2. The names on the left are the file's, and never change."""

from dataclasses import replace
from typing import Any

from qstat.imputation.calibration.margins import Margins
from qstat.imputation.calibration.step import Calibration
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.history import History
from qstat.imputation.clusters.layout import Layout
from qstat.imputation.engine.agreeing import Agree
from qstat.imputation.engine.beyond import Beyond
from qstat.imputation.engine.blending import Blend, Mixture
from qstat.imputation.engine.chain import Chain, Trace
from qstat.imputation.engine.draws import Match, Matcher
from qstat.imputation.engine.groups import ByGroup, Grouping
from qstat.imputation.engine.start import Group, Start
from qstat.imputation.engine.steps import Decode, Predict, Route, Soften
from qstat.imputation.learners import Settings
from qstat.imputation.model import Model
from qstat.imputation.numerics.codes import Coding
from qstat.imputation.numerics.column_models import PackedModels
from qstat.imputation.numerics.conditioning import Gaussian
from qstat.imputation.numerics.donors import Donors
from qstat.imputation.numerics.kernel_ridge import KernelRidge
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.rulebook import Rulebook
from qstat.imputation.rules.tails import Tail
from qstat.imputation.saving.calibration import ERRORS
from qstat.imputation.saving.records import (
    FLOATS,
    INTEGER,
    INTS,
    NUMBER,
    SINGLES,
    SWITCH,
    TEXT,
    Codec,
    array,
    listed,
    one_of,
    optional,
    record,
)
from qstat.imputation.saving.trees import forests_from_state, forests_state
from qstat.tables import Schema

_SETTINGS = record(
    Settings,
    n_estimators=("n_estimators", INTEGER),
    max_iter=("max_iter", INTEGER),
    min_samples_leaf=("min_samples_leaf", INTEGER),
    n_donors=("n_donors", optional(INTEGER)),
    batch_size=("batch_size", optional(INTEGER)),
    max_rows=("max_rows", optional(INTEGER)),
    effort=("effort", TEXT),
)
_CODING = record(
    Coding,
    starts=("starts", INTS),
    outputs=("outputs", INTS),
    n_levels=("n_levels", INTS),
    low=("low", FLOATS),
    high=("high", FLOATS),
    centre=("centre", FLOATS),
    spread=("spread", FLOATS),
    quantiles=("quantiles", FLOATS),
    normal_scores=("scores", FLOATS),
    code_starts=("code_starts", INTS),
    codes=("codes", SINGLES),
)
_GAUSSIAN = record(
    Gaussian, mean=("mean", FLOATS), covariance=("covariance", FLOATS), precision=("precision", FLOATS)
)
_GROUP = record(Group, dims=("dims", INTS), gaussian=("gaussian", _GAUSSIAN))
_START = record(
    Start, mean=("mean", FLOATS), groups=("groups", listed(_GROUP)), seed=("seed", optional(INTEGER))
)
_PACKING = record(
    dict,
    columns=("columns", INTS),
    cases=("cases", INTS),
    output_starts=("output_starts", INTS),
    tree_starts=("tree_starts", INTS),
    node_starts=("node_starts", INTS),
    value_starts=("value_starts", INTS),
    linear=("linear", SINGLES),
    products=("products", INTS),
    roots=("roots", INTS),
)
_MODELS = Codec(
    lambda models: _PACKING.write(models) | forests_state(models),
    lambda state: PackedModels(**(layout := _PACKING.read(state)), **forests_from_state(state, layout)),
)
_DONORS = record(
    Donors,
    keys=("keys", FLOATS),
    predictions=("predictions", SINGLES),
    values=("values", FLOATS),
    residuals=("residuals", FLOATS),
    sizes=("sizes", FLOATS),
    spread=("spread", FLOATS),
    sorted_values=("sorted_values", FLOATS),
    reach=("reach", NUMBER),
)
_PREDICT = record(Predict, models=("models", _MODELS))
_ROUTE = record(
    Route,
    columns=("columns", INTS),
    companions=("companions", array("?")),
    least_together=("least_together", FLOATS),
    most_alone=("most_alone", FLOATS),
    most_together=("most_together", FLOATS),
)
_RIDGE = record(
    KernelRidge,
    dims=("dims", INTS),
    scales=("scales", FLOATS),
    landmarks=("landmarks", SINGLES),
    slopes=("slopes", SINGLES),
)
# A model for new rows has no neighbours.
_MIXTURE = record(
    Mixture,
    column=("column", INTEGER),
    case=("case", INTEGER),
    weights=("weights", FLOATS),
    intercept=("intercept", FLOATS),
    ridge=("ridge", _RIDGE),
)
_BLEND = record(Blend, mixtures=("mixtures", listed(_MIXTURE)))
_SOFTEN = record(Soften, columns=("columns", INTS), ends=("ends", FLOATS), widths=("widths", FLOATS))
_DECODE = record(Decode, columns=("columns", INTS))
_MATCHER = record(Matcher, model=("model", _MODELS), donors=("donors", _DONORS), skipped=("skipped", INTS))
_MATCH = record(
    Match,
    matchers=("matchers", listed(_MATCHER)),
    n_donors=("n_donors", INTEGER),
    seed=("seed", INTEGER),
)
_AGREE = record(Agree, columns=("columns", INTS), level=("level", INTEGER), pooled=("pooled", SWITCH))
_LAYOUT = record(
    Layout, clusters=("clusters", INTS), time=("time", optional(INTEGER)), level_times=("level_times", FLOATS)
)
_HISTORY = record(
    History,
    column=("column", INTEGER),
    levels=("levels", INTS),
    logged=("logged", SWITCH),
    centre=("centre", NUMBER),
    spread=("spread", NUMBER),
    knots=("knots", FLOATS),
    heights=("heights", FLOATS),
    parameters=("parameters", FLOATS),
    shows_trend=("shows_trend", SWITCH),
    first_variance=("first_variance", NUMBER),
    later_variance=("later_variance", NUMBER),
)
_CLUSTERING = record(
    Clustering,
    layout=("layout", _LAYOUT),
    lookahead=("lookahead", SWITCH),
    constants=("constants", INTS),
    time_origin=("origin", NUMBER),
    time_span=("span", NUMBER),
    histories=("histories", listed(_HISTORY)),
    adds_time=("adds_time", SWITCH),
)
_BEYOND = record(
    Beyond,
    columns=("columns", INTS),
    dims=("dims", INTS),
    slopes=("slopes", FLOATS),
    sd=("sd", NUMBER),
    seed=("seed", optional(INTEGER)),
)
_GROUPING = record(Grouping, columns=("columns", INTS), levels=("levels", FLOATS))
# A group's chain is a chain like any other, whose codec comes below.
_OWN_CHAIN = Codec(lambda chain: _CHAIN.write(chain), lambda state: _CHAIN.read(state))
_BY_GROUP = record(
    ByGroup,
    columns=("columns", INTS),
    grouping=("grouping", _GROUPING),
    chains=("chains", listed(_OWN_CHAIN)),
)
_CALIBRATION = record(Calibration, errors=("errors", ERRORS), spreads=("spreads", optional(_MODELS)))
_MARGINS = record(
    Margins, columns=("columns", INTS), rounding=("rounding", FLOATS), ties=("ties", array("?"))
)
_STEP = one_of(
    {
        "agree": (Agree, _AGREE),
        "beyond": (Beyond, _BEYOND),
        "by_group": (ByGroup, _BY_GROUP),
        "predict": (Predict, _PREDICT),
        "route": (Route, _ROUTE),
        "calibration": (Calibration, _CALIBRATION),
        "margins": (Margins, _MARGINS),
        "blend": (Blend, _BLEND),
        "soften": (Soften, _SOFTEN),
        "decode": (Decode, _DECODE),
        "match": (Match, _MATCH),
    }
)
_CHAIN: Codec = record(
    Chain, coding=("coding", _CODING), start=("start", _START), steps=("steps", listed(_STEP))
)
_TRACE = record(
    Trace, oob_error=("oob_error", FLOATS), fill_mean=("fill_mean", FLOATS), fill_sd=("fill_sd", FLOATS)
)
_RULE = record(
    Rule,
    kind=("kind", TEXT),
    column=("column", INTEGER),
    expression=("expression", TEXT),
    otherwise=("otherwise", optional(TEXT)),
    found=("found", SWITCH),
    n_rows=("n_rows", INTEGER),
    n_broken=("n_broken", INTEGER),
)
_TAIL = record(
    Tail,
    column=("column", INTEGER),
    power=("power", NUMBER),
    centre=("centre", NUMBER),
    spread=("spread", NUMBER),
    ranges=("ranges", FLOATS),
    draws=("draws", SWITCH),
)
_RULES = record(dict, rules=("rules", listed(_RULE)), steps=("steps", FLOATS), tails=("tails", listed(_TAIL)))


def _model(schema: Schema, chain: Chain, rules: dict[str, Any] | None, **fields: Any) -> Model:
    """Rules are saved as text, which only the schema gives a meaning."""
    return Model(schema, replace(chain, rules=Rulebook(schema, **rules) if rules else None), **fields)


MODEL = record(
    _model,
    schema=("schema", Codec(Schema.state, Schema.from_state)),
    family=("family", TEXT),
    preset=("preset", TEXT),
    sampler=("sampler_name", TEXT),
    settings=("settings", _SETTINGS),
    add_indicator=("add_indicator", SWITCH),
    disclosure=("disclosure", TEXT),
    chain=("chain", _CHAIN),
    rules=("rules", optional(_RULES)),
    predictors=("predictors", listed(listed(INTEGER))),
    find_rules=("finds_rules", SWITCH),
    trace=("history", _TRACE),
    from_format_1=("is_format_1", SWITCH),
    n_blank=("n_blank", INTS),
    n_rows=("n_rows", INTEGER),
    n_training_rows=("n_training_rows", INTEGER),
    clustering=("clustering", optional(_CLUSTERING)),
)
