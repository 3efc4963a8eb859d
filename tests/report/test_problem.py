"""Options, splits, the budget and the metrics. No forest is fitted."""

import numpy as np
import pandas as pd
import planted
import pytest
from sklearn.metrics import matthews_corrcoef

from rfcore.report import metrics
from rfcore.report.budget import plan_budget
from rfcore.report.features import cluster_features
from rfcore.report.metrics import Metric
from rfcore.report.splits import UNTESTED
from rfcore.table_io import InputError


@pytest.fixture
def table(rng):
    return planted.make_amounts(rng, 1500).table


@pytest.fixture
def get_split(load_problem):
    return lambda frame, **options: load_problem(frame, **options)[0].split


@pytest.mark.parametrize("dropped", [["noise0"], ["id"], ["size", "noise1", "town"]])
def test_split_is_independent_of_dropped_columns(get_split, table, dropped):
    table = pd.concat([table, table[:200]]).assign(id=range(1700))
    assert get_split(table).folds.equals(get_split(table, drop=dropped).folds)
    assert not get_split(table).folds.equals(get_split(table, seed=2).folds)


def test_duplicates_share_a_fold_despite_an_identifier(get_split, table):
    folds = get_split(pd.concat([table, table]).assign(number=range(3000))).folds.to_numpy()
    assert np.array_equal(folds[:1500], folds[1500:])
    assert np.sum(folds != UNTESTED) == 600


@pytest.mark.parametrize("copy_count", [1, 2])
def test_equal_survey_rows_are_duplicates_only_in_a_doubled_file(get_split, rng, copy_count):
    table = pd.concat([planted.make_survey(rng).table] * copy_count)
    assert get_split(table).keys.is_unique == (copy_count == 1)


def test_split_is_stratified_by_class(get_split, table):
    y = np.repeat(["mild", "None", "rare"], [1000, 495, 5])
    is_test = get_split(table.assign(y=y)).folds.eq(0)
    assert pd.Series(y[is_test]).value_counts().to_dict() == {"mild": 200, "None": 99, "rare": 1}


def test_small_table_is_cross_validated(get_split, table):
    assert get_split(table[:100]).folds.value_counts().tolist() == [20] * 5


@pytest.mark.parametrize(("group_count", "fold_count"), [(6, 6), (50, 5)])
def test_each_group_is_in_one_fold(get_split, table, group_count, fold_count):
    shops = table.index % group_count
    split = get_split(table.assign(shop=shops), group="shop")
    assert split.fold_count == fold_count
    assert split.folds.groupby(shops).nunique().max() == 1


@pytest.mark.parametrize(("day_count", "test_count"), [(2, 750), (3, 500), (100, 300)])
def test_time_split_holds_out_whole_latest_days(get_split, table, day_count, test_count):
    split = get_split(table.assign(day=table.index % day_count), time="day")
    assert split.folds.eq(0).sum() == test_count
    assert split.keys[split.folds == UNTESTED].max() < split.keys[split.folds == 0].min()


@pytest.mark.parametrize(
    ("common", "rare", "requested", "expected"),
    [
        ("a", "b", None, "b"),
        ("Yes", "No", None, "Yes"),
        ("1", "0", None, "1"),
        ("a", "b", "A", "a"),
    ],
)
def test_positive_class(load_problem, table, common, rare, requested, expected):
    table["y"] = np.where(table["y"] > 2, rare, common)
    assert load_problem(table, positive=requested)[0].positive == expected


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (None, {"positive": "yes"}, "require two classes"),
        (None, {"cost_ratio": 2}, "require two classes"),
        ("yn", {"positive": "yes"}, "must be 'n' or 'y'"),
        ("yn", {"cost_ratio": 0}, "--cost-ratio must be positive"),
        ("yn", {"cost_ratio": 2, "threshold": 0.3}, "omitted with --threshold"),
        ("abc", {"monotonic": ["size=up"]}, "at most two classes"),
        (None, {"monotonic": ["size=rising"]}, "COLUMN=up"),
        (None, {"monotonic": ["town=up"]}, "ordered feature; got 'town'"),
        (None, {"monotonic": ["weight=up"]}, "no column 'weight'"),
        (None, {"group": "country"}, "leaves 0 training rows"),
        (None, {"time": "country"}, "leaves 0 training rows"),
    ],
)
def test_unsuitable_option_raises_input_error(load_problem, table, y, options, message):
    table = table.assign(country=1, y=np.resize(list(y), len(table)) if y else table["y"])
    with pytest.raises(InputError, match=message):
        load_problem(table, **options)


def test_budget_shrinks_with_seconds():
    assert plan_budget((500, 30), 0, None)[1:] == (300, 1, 100, 500)
    default, short = (plan_budget((400_000, 30), 0, seconds) for seconds in (None, 10))
    assert short.probe_row_count < default.probe_row_count < 400_000
    assert short.tree_count < default.tree_count < 300
    assert short.sample_fraction < default.sample_fraction == 1


def test_scores_match_worked_example():
    y = pd.Series(["a", "a", "b", "c"])
    outputs = pd.DataFrame({"a": [1, 0.4, 0.5, 0.7], "b": [0, 0.6, 0.5, 0.3], "c": 0.0})
    assert Metric.AUC.score(y, outputs) == pytest.approx((2 * 1 / 2 + 2 / 3 + 1 / 2) / 4)
    assert metrics.compute_loss(y, outputs) == pytest.approx((0 + 0.72 + 0.5 + 1.58) / 4)
    binary = outputs.loc[1:2, ["a", "b"]]
    assert metrics.compute_loss(y[1:3], binary) == pytest.approx((0.36 + 0.25) / 2)
    p_values = pd.Series([0.04, 0.01, 0.03, 0.5])
    assert metrics.adjust_p_values(p_values).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_threshold_maximizes_matthews_correlation(rng):
    probability = pd.Series(rng.integers(1, 20, 400) / 20) ** 2
    y = rng.random(400) < probability
    best = max(matthews_corrcoef(y, probability >= cut) for cut in set(probability))
    assert matthews_corrcoef(y, probability >= metrics.select_threshold(y, probability)) == best


def test_clusters_join_copies_of_any_type_but_not_nested_labels(rng):
    a, model = rng.normal(size=500), rng.integers(0, 12, 500)
    X = pd.DataFrame({"a": a, "b": rng.random(500), "inverse": -np.exp(a), "model_number": model})
    labels = {"model": rng.permutation(12)[model], "maker": model % 2}
    X = X.join(pd.DataFrame(labels).astype("category"))
    assert cluster_features(X) == [["a", "inverse"], ["b"], ["model_number", "model"], ["maker"]]
