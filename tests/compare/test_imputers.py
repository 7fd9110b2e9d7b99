import re
import sys

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

import rbridge
from qstat import InputError, compare_imputers
from qstat.compare import hide, timed_fill
from qstat.compare.encoding import MeanFill
from tests.compare.tables import patients
from tests.rbridge.support import need_r

TABLE = patients()


def compare(methods, target=None, table=TABLE, **options):
    """With a cheap stand-in for the uniform control."""
    methods = {**methods, "uniform control": MeanFill()}
    return compare_imputers(table, target, methods=methods, **{"n_repeats": 1, **options})


def means(result):
    return result.table.pivot_table("value", "method", "metric")


def test_our_imputer_beside_all_the_controls():
    result = compare_imputers(TABLE, "died", methods=["detdpp-missforest", "dpp-mice"], n_repeats=2)
    assert list(result.table) == ["method", "repeat", "metric", "value"]
    assert result.methods[2:] == ["uniform control", "mean fill", "no imputation", "mask alone"]
    intervals = ["interval_score", "coverage_gap"]
    assert result.metrics == [
        "rmse",
        "wrong_categories",
        "energy_distance",
        *intervals,
        "auc",
        "variation",
        "time",
    ]
    assert (
        means(result).loc["detdpp-missforest", "interval_score"]
        < means(result).loc["mean fill", "interval_score"]
    )
    scores = means(result)
    assert scores.loc["detdpp-missforest", "rmse"] < 0.8 * scores.loc["mean fill", "rmse"]
    assert scores.loc["detdpp-missforest", "variation"] == 0 < scores.loc["dpp-mice", "variation"]
    assert scores.loc["mask alone", "auc"] < 0.65 < scores.loc["no imputation", "auc"]


def test_estimators_of_numbers_get_a_fair_encoding():
    methods = {"iterative": "IterativeImputer", "knn": "KNNImputer", "simple": SimpleImputer()}
    scores = means(compare(methods))[["rmse", "wrong_categories"]]
    assert (scores.loc[["iterative", "knn"]] < 0.85 * scores.loc["mean fill"]).all(axis=None)
    np.testing.assert_allclose(scores.loc["simple"], scores.loc["mean fill"])
    rescaled = means(compare(methods, table=TABLE.assign(platelets=TABLE["platelets"] / 1e6)))
    np.testing.assert_allclose(rescaled[list(scores)], scores, atol=0.03)  # Rounding breaks KNN's ties.


def test_the_truth_scores_zero_and_a_function_cannot_spoil_the_next_method():
    def cheat(table):
        table.iloc[:, 0] = 0.0
        return TABLE[list(table)].iloc[:, ::-1]

    scores = means(compare({"cheat": cheat}))
    np.testing.assert_allclose(
        scores.loc["cheat", ["rmse", "wrong_categories", "energy_distance"]], 0, atol=1e-6
    )
    assert scores.loc["mean fill", "rmse"] == means(compare({})).loc["mean fill", "rmse"]


def test_an_imputer_sees_neither_the_outcome_nor_held_out_rows():
    seen = []

    class Spy(MeanFill):
        def fit_transform(self, table):
            self.fitted_ = set(table["platelets"].dropna())
            seen.append((list(table), len(table)))
            self.values_ = {}
            return table

        def transform(self, table):
            assert not self.fitted_ & set(table["platelets"])
            return table

    result = compare({"spy": Spy()}, "died")
    assert "auc" in set(result.table.query("method == 'spy'")["metric"])
    assert [n_rows for _, n_rows in seen[-3:]] == [160] * 3
    assert not {"died", "name"} & {name for names, _ in seen for name in names}
    assert "Left blank, and scored as mean fill" in result.notes["spy"]


def test_the_mask_alone_exposes_missingness_that_follows_the_label():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 20))).assign(y=[0, 1] * 150)
    scores = means(compare({}, "y", table, mechanism="label", protocol="paper"))
    assert scores.loc["mask alone", "auc"] > 0.9


def test_a_failure_is_a_row_with_its_reason():
    def broken(table):
        raise ValueError(f"out of ideas\n{table}")

    def absent(table):
        import no_such_library  # noqa: F401

    result = compare({"broken": broken, "absent": absent, "short": lambda table: table[1:]}, n_repeats=2)
    failed = result.summary().query("metric == 'failed'").set_index("method")["note"]
    assert failed["broken"] == "Failed: ValueError: out of ideas"
    assert failed["absent"].startswith("Not available") and "shape" in failed["short"]
    assert result.reference == "uniform control"


def test_missforest_is_marked_as_unable_to_fill_new_rows():
    need_r("missForest")
    result = compare({"missForest": rbridge.MissForest(ntree=10, maxiter=2)}, "died")
    assert result.notes["missForest"].startswith("Cannot fill new rows")
    assert means(result).loc["missForest", "auc"] > 0.7 and "missForest" in result.versions


@pytest.mark.parametrize(("target", "metric"), [("stage", "auc"), ("albumin", "r2")])
def test_targets_with_blanks_many_classes_or_numbers(target, metric):
    assert means(compare({}, target)).loc["mean fill", metric] > 0.3


def test_a_column_that_a_fold_never_sees():
    table = TABLE.assign(rare=[1.5, *[np.nan] * 239])
    assert not compare({"knn": "KNNImputer"}, "died", table).notes


def test_processes_give_the_same_scores():
    alone = compare({"knn": "KNNImputer"}, n_repeats=2).table.query("metric != 'time'")
    with parallel_config(n_jobs=2):
        spread = compare({"knn": "KNNImputer"}, n_repeats=2).table.query("metric != 'time'")
    pd.testing.assert_frame_equal(spread, alone)


def test_a_dask_cluster_gives_the_same_scores():
    from distributed import Client

    alone = compare({"knn": "KNNImputer"}, n_repeats=2).table.query("metric != 'time'")
    with Client(processes=False, threads_per_worker=1, dashboard_address=None), parallel_config("dask"):
        spread = compare({"knn": "KNNImputer"}, n_repeats=2).table.query("metric != 'time'")
    pd.testing.assert_frame_equal(spread, alone)


def test_each_method_gets_the_threads_and_a_seed_and_the_users_is_unchanged():
    class Echo(BaseEstimator):
        def __init__(self, n_jobs=None, random_state=None):
            self.n_jobs, self.random_state = n_jobs, random_state

        def fit_transform(self, matrix):
            return np.nan_to_num(matrix)

    mine = Echo()
    filled = timed_fill(mine, hide(TABLE).table, random_state=5, n_jobs=2)
    assert filled.imputer.imputer.get_params() == {"n_jobs": 2, "random_state": 5}
    assert mine.random_state is None and filled.table.notna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["missforrest"]}, "Did you mean 'missForest'"),
        ({"methods": [SimpleImputer(), SimpleImputer()]}, "both called"),
        ({"methods": [SimpleImputer]}, "not its class"),
        ({"protocol": "fold"}, "Did you mean 'folds'"),
        ({"target": "died", "n_folds": 110}, "rarest class"),
        ({"share": 0}, "between 0 and 1"),
        ({"share": "20%"}, "between 0 and 1"),
        ({"random_state": "a"}, "seed"),
        ({"exclude": 0}, "Unknown column 0"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        compare_imputers(TABLE, **options)


def test_a_table_of_categories_alone():
    result = compare({"ours": "dpp-mice"}, table=TABLE[["stage", "smoker", "died"]], n_repeats=2)
    assert not result.notes
    assert means(result).loc["mean fill", "variation"] == 0 < means(result).loc["ours", "variation"]


def test_rows_that_come_back_in_another_order():
    def by_age(table):
        return MeanFill().fit_transform(table).sort_values("age")

    result = compare({"sorted": by_age, "lost": lambda table: by_age(table).reset_index(drop=True)})
    assert means(result).loc["sorted", "rmse"] == means(result).loc["mean fill", "rmse"]
    assert list(result.notes) == ["lost"] and "Changed observed cells" in result.notes["lost"]


def test_a_method_that_exits_does_not_end_the_run():
    result = compare({"script": lambda table: sys.exit("bye")})
    assert result.notes["script"] == "Failed: SystemExit: bye"


def test_notes_quote_no_cell(tmp_path):
    table = TABLE.assign(diagnosis=["Huntington's", "HIV", *["a", "b"] * 119])

    def chatty(table):
        raise ValueError(f"Needs a k of 999 for 'age': {table.dropna().iloc[0].tolist()} HIV")

    result = compare({"ours": "detdpp-missforest", "chatty": chatty}, "died", table)
    assert result.notes["chatty"].startswith("Failed: ValueError: Needs a k of 999 for 'age': [")
    assert not re.search(
        r"[0-9]|True|False|'(I+|a|b)'", result.notes["chatty"].partition("[")[2].replace("64(", "")
    )
    assert "Levels not seen" in result.notes["ours"] and "'diagnosis'" in result.notes["ours"]
    result.to_html(tmp_path / "page.html")
    result.to_csv(tmp_path / "scores.csv")
    for file in tmp_path.iterdir():
        assert not re.search("Huntington|HIV", re.sub('base64,[^"]*', "", file.read_text("utf-8")))
