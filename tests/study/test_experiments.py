import re
from dataclasses import replace

import pytest
from sklearn.metrics import brier_score_loss

from rfcore.inspection import get_root_features, tree_table
from rfcore.study import CURVE_CACHE_VARIABLE, curve_cache, datasets
from rfcore.study.experiments import (
    create_chapter_forest,
    create_textbook_forest,
    fit_forest,
    get_oob_curve,
    list_evenly_spaced_mtrys,
)
from rfcore.study.metrics import describe_change, predict_per_tree
from rfcore.study.parameters import check_parameters
from rfcore.study.runs import evaluate_variants, sweep_parameters


@pytest.fixture(scope="module")
def churn():
    return datasets.load("churn")


def test_sweep_parameters_equals_separate_fits_and_caches_them(churn, monkeypatch):
    template = create_textbook_forest(churn, 10)
    runs = sweep_parameters(template, [churn], [1, 2], max_features=[5, 2], max_depth=[3, 6])
    for (mtry, depth), error in runs.loc["book", 2].items():
        forest = fit_forest(template, churn, 2, max_features=mtry, max_depth=depth)
        assert error == forest.oob_error_

    monkeypatch.setattr(curve_cache, "compute_oob_curves", None)
    cached_runs = evaluate_variants(
        template, [churn], [2], {"x": {"max_depth": 6, "max_features": 5}}
    )
    assert cached_runs.squeeze() == runs.loc["book", 2][5, 6]


@pytest.mark.parametrize("n_iter_no_change", [None, 3])
def test_curve_cache_is_shared_between_processes_and_serves_prefixes(
    churn, python, monkeypatch, tmp_path, n_iter_no_change
):
    monkeypatch.setenv(CURVE_CACHE_VARIABLE, str(tmp_path))
    process = python(
        "from rfcore.study import datasets, experiments as e; data = datasets.load('churn')\n"
        f"template = e.create_textbook_forest(data, 90, n_iter_no_change={n_iter_no_change})\n"
        "e.get_oob_curve(template, data, 1)"
    )
    assert process.wait() == 0
    template = create_textbook_forest(churn, n_iter_no_change=n_iter_no_change)
    monkeypatch.setattr(curve_cache, "compute_oob_curves", None)
    for tree_count in 4, 90:
        curve = get_oob_curve(template, churn, 1, n_estimators=tree_count)
        assert list(curve) == list(
            fit_forest(template, churn, 1, n_estimators=tree_count).oob_curve_
        )
    assert (len(curve) < 90) == bool(n_iter_no_change)
    for seed, tree_count in (1, 91), (2, 90):
        with pytest.raises(TypeError, match="not callable"):
            get_oob_curve(template, churn, seed, n_estimators=tree_count)


def test_curve_cache_misses_after_training_data_changes(churn):
    data, template = replace(churn, X=churn.X.copy()), create_textbook_forest(churn, 10)
    before = sweep_parameters(template, [data], [1], max_features=[3]).squeeze()
    data.X["total_day_minutes"] = 0.0
    assert sweep_parameters(template, [data], [1], max_features=[3]).squeeze() > before


def test_sweep_parameters_without_seeds_raises_value_error(churn):
    with pytest.raises(ValueError, match=r"seeds must contain at least one seed; got \[\]"):
        sweep_parameters(create_textbook_forest(churn), [churn], [], max_features=[3])


def test_get_root_features_matches_tree_table(churn):
    forest = fit_forest(create_textbook_forest(churn, 8), churn, 1)
    expected = [tree_table(forest, index).feature[0] for index in range(8)]
    assert list(churn.X.columns[get_root_features(forest)]) == expected


def test_chapter_forest_has_r_conventions_only_on_the_texts_data(churn):
    assert create_chapter_forest(churn).category_order == "global"
    table = replace(churn, is_book=False)
    assert create_chapter_forest(table).get_params() == create_textbook_forest(table).get_params()


@pytest.mark.parametrize(
    ("p", "expected"), [(1, [1]), (2, [1, 2]), (4, [2, 3, 4]), (12, [2, 4, 7, 9, 12])]
)
def test_evenly_spaced_mtrys_are_distinct_and_at_most_p(churn, p, expected):
    assert list_evenly_spaced_mtrys(replace(churn, X=churn.X.iloc[:, :p]), 5) == expected


def test_predict_per_tree_averages_to_the_forests_brier_score(churn):
    forest = fit_forest(create_textbook_forest(churn, 10), churn, 1)
    predictions, targets = predict_per_tree(forest, churn)
    expected = brier_score_loss(churn.y_test == "churn", forest.predict_proba(churn.X_test)[:, 0])
    assert ((predictions - targets).mean(axis=1) ** 2).mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [(0.0, 0.0, "no higher"), (0.0, 0.1, "higher"), (2.0, 1.9, "5.0% lower")],
)
def test_describe_change_accepts_an_error_of_zero(before, after, expected):
    assert describe_change(before, after) == expected


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("seeds", range(3), 1),
        ("seeds", [0], [1, 1]),
        ("n_trees", 10, 0.5),
        ("mtrys", None, [13]),
        ("fractions", [0.5, 1], [50]),
        ("features", ["account_length"], "account_length"),
        ("node_sizes", [5], []),
        ("grid", {"max_depth": [3]}, {"mtry": [3]}),
        ("grid", {}, {"max_depth": 3}),
    ],
)
def test_check_parameters_names_the_invalid_one(churn, name, valid, invalid):
    check_parameters({"data": churn, name: valid})
    with pytest.raises(ValueError, match=f"^{name} must be .*; got {re.escape(repr(invalid))}"):
        check_parameters({"data": churn, name: invalid})
