"""ONNX export, against `predict`: in onnx's reference evaluator, and in onnxruntime."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator

import rfcore
from rfcore import RandomForestClassifier, RandomForestRegressor
from rfcore._onnx import graph

PEER_PYTHON = Path(__file__).parents[2] / ".venv-peers/bin/python"
RUN_ONNXRUNTIME = """
import pickle, sys, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
pickle.dump(session.run(None, pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
"""

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


def run_reference_evaluator(path, inputs):
    return ReferenceEvaluator(str(path)).run(None, inputs)


def run_onnxruntime(path, inputs):
    if not (PEER_PYTHON.exists() or os.environ.get("CI")):
        pytest.skip("onnxruntime is in .venv-peers: run `make peers`")
    command = [PEER_PYTHON, "-I", "-c", RUN_ONNXRUNTIME, path]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(inputs)))


def convert_column(column, element_type):
    if element_type == onnx.TensorProto.STRING:
        return np.array(["" if pd.isna(value) else str(value) for value in column], object)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(seconds=1)
    return column.astype(float).to_numpy()


@pytest.fixture(
    params=[run_reference_evaluator, pytest.param(run_onnxruntime, marks=pytest.mark.slow)]
)
def check_export(request, tmp_path):
    """Return a function that compares the exported model with the forest, and returns the model."""

    def check(forest, X):
        rfcore.export_onnx(forest, path := tmp_path / "model.onnx")
        onnx.checker.check_model(model := onnx.load(path), full_check=True)
        inputs = {
            value.name: convert_column(column, value.type.tensor_type.elem_type)
            for value, (_, column) in zip(model.graph.input, X.items(), strict=True)
        }
        names = [value.name for value in model.graph.output]
        outputs = dict(zip(names, request.param(path, inputs), strict=True))
        if hasattr(forest, "classes_"):
            assert outputs["prediction"].tolist() == forest.predict(X).tolist()
            assert json.loads(model.metadata_props[0].value) == forest.classes_.tolist()
            actual, expected = outputs["probabilities"], forest.predict_proba(X)
        else:
            actual, expected = outputs["prediction"], forest.predict(X)
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12, strict=True)
        return model

    return check


@pytest.fixture
def table(rng):
    """Every kind of column, with missing values. The last 100 rows have unseen levels too."""
    n = 500

    def sample_levels(levels, unseen_level):
        values = rng.choice(np.array(levels, object), n)
        values[-100:][rng.random(100) < 0.2] = unseen_level
        return pd.Categorical(values)

    X = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "town": sample_levels(["a", "b", "é", "東京"], "new"),
            "longest list": sample_levels([f"a{i}" for i in range(30)], "new"),
            "shortest table": sample_levels([f"a{i}" for i in range(31)], "new"),
            "zip": sample_levels(range(100), 1000),
            "rate": sample_levels([0.0, 0.1, 2.5], -1.0),
            "flag": sample_levels([False, True], True),
            "account": sample_levels([2**60, 2**60 + 1, 5], 2**60 + 2),
            "mixed": sample_levels([1, "one", 2.5], 2),
            "grade": sample_levels(["c", "a", "b"], "new").as_ordered(),
            "day": pd.to_datetime(rng.integers(1e9, 2e9, n), unit="s", utc=True),
            "wait": pd.to_timedelta(rng.integers(0, 1e6, n), unit="ms"),
        }
    )
    X = X.mask(rng.random(X.shape) < 0.1)
    X_train = X[:-100].assign(grade=X["grade"][:-100].cat.set_categories(["c", "a", "b"]))
    y = 5 * X_train["size"].fillna(1) + X_train["grade"].cat.codes + rng.normal(size=n - 100)
    return X_train, y, X[-200:]


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_export_onnx_regressor_matches_predict(table, check_export, splitter):
    X, y, X_new = table
    forest = RandomForestRegressor(8, max_features=2, splitter=splitter, random_state=0).fit(X, y)
    assert forest.feature_importances_.all()
    inputs = check_export(forest, X_new).graph.input
    assert [value.name for value in inputs] == list(X)
    string_names = {
        v.name for v in inputs if v.type.tensor_type.elem_type == onnx.TensorProto.STRING
    }
    assert string_names == {"town", "longest list", "shortest table", "account", "mixed", "grade"}


@pytest.mark.parametrize(
    "classes", [[False, True], [-1.0, 3.0], ["é", "b", ""], list(range(0, 120, 3))], ids=len
)
@pytest.mark.parametrize("min_samples_split", [2, 30])
def test_export_onnx_classifier_matches_predict(table, check_export, classes, min_samples_split):
    X, y, X_new = table
    labels = np.array(classes)[pd.qcut(y, len(classes), labels=False)]
    forest = RandomForestClassifier(6, min_samples_split=min_samples_split, random_state=0)
    check_export(forest.fit(X, labels), X_new)


@pytest.mark.parametrize("names", [slice(None), ["size", "day"]])
def test_export_onnx_linear_forest_matches_predict_with_clipping(table, check_export, names):
    X, y, X_new = table
    forest = rfcore.LinearForestRegressor(8, trend_weight=0.9, random_state=0)
    forest.fit(X.loc[:, names], y.clip(-5, 5))
    X_new = X_new.assign(size=X_new["size"] * np.resize([1, 3, 100], len(X_new))).loc[:, names]
    assert {-5, 5} <= set(forest.predict(X_new))
    check_export(forest, X_new)


def test_export_onnx_monotonic_classifier_matches_predict(table, check_export):
    X, y, X_new = table
    forest = RandomForestClassifier(6, monotonic_cst={"size": 1}, random_state=0)
    check_export(forest.fit(X, y > 0), X_new)


def test_export_onnx_tie_goes_to_first_class(rng, check_export):
    X = pd.DataFrame(rng.random((300, 2)))
    forest = RandomForestClassifier(6, min_samples_split=2, random_state=0)
    forest.fit(X[:100], rng.choice(["no", "yes"], 100))
    assert np.sum(forest.predict_proba(X)[:, 0] == 0.5) > 10
    check_export(forest, X)


@pytest.mark.parametrize("estimator", [RandomForestRegressor, RandomForestClassifier])
def test_export_onnx_single_leaf_trees(check_export, estimator):
    X = pd.DataFrame({"town": list("aaaaab"), "empty": pd.Categorical([None] * 6)})
    forest = estimator(12, max_features=2, random_state=0).fit(X, [1, 2, 1, 3, 1, 4])
    assert set(rfcore.tree_shapes(forest)["leaves"]) == {1, 2}
    check_export(forest, X)


def test_export_onnx_large_level_set(rng, check_export):
    X = pd.DataFrame({"customer": [f"c{i}" for i in range(90_000)]})
    forest = RandomForestRegressor(2, max_depth=3, min_samples_split=2, random_state=0)
    forest.fit(X, rng.normal(size=len(X)))
    assert forest.predict(X[::900]).std() > 0
    check_export(forest, X[::900])


def test_export_onnx_renames_only_forbidden_input_names(rng, check_export):
    names = ["prediction", "prediction_", "", 1, "1", "value_0", "a b/é"]
    X = pd.DataFrame(rng.random((50, len(names))), columns=names)
    model = check_export(RandomForestRegressor(3).fit(X, X.sum(axis=1)), X)
    expected = ["prediction__", "prediction_", "_", "1", "1_", "value_0", "a b/é"]
    assert [value.name for value in model.graph.input] == expected


@pytest.mark.parametrize(("levels", "key"), [(["a", ""], "''"), (["a", 1, "1"], "'1'")])
def test_export_onnx_ambiguous_levels_raise_value_error(tmp_path, levels, key):
    X = pd.DataFrame({"town": pd.Categorical(levels)})
    forest = RandomForestRegressor(1).fit(X, range(len(levels)))
    with pytest.raises(ValueError, match=f"'town' has two values that are both {key}"):
        rfcore.export_onnx(forest, tmp_path / "model.onnx")


def test_export_onnx_size_limit_raises_value_error_and_keeps_file(mixed, tmp_path, monkeypatch):
    X, y, _ = mixed
    forest = RandomForestRegressor(200, min_samples_split=2, random_state=0).fit(X, y)
    rfcore.export_onnx(forest, path := tmp_path / "model.onnx")
    content = path.read_bytes()
    monkeypatch.setattr(graph, "MAX_BYTES", len(content))
    rfcore.export_onnx(forest, path)
    monkeypatch.setattr(graph, "MAX_BYTES", 0.99 * len(content))
    with pytest.raises(ValueError, match="limit of 2 GB"):
        rfcore.export_onnx(forest, path)
    assert path.read_bytes() == content


def test_export_onnx_without_onnx_names_the_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match="pip install onnx"):
        rfcore.export_onnx(RandomForestRegressor(), tmp_path / "model.onnx")


def test_consecutive_category_splits_keep_their_classes(check_export, rng):
    X = pd.DataFrame({name: rng.choice(list("abcdefghij"), 300) for name in "uvw"})
    forest = RandomForestClassifier(20, min_samples_split=2, random_state=0)
    check_export(forest.fit(X, rng.integers(0, 3, len(X))), X[:100])
