from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from benchmarks import peers
from benchmarks.peers import PeerError, PythonPeer
from benchmarks.worker import Worker, predict_frame


@pytest.fixture(scope="module")
def peer():
    with closing(PythonPeer("scikit-learn", "sklearn.ensemble", "scikit-learn")) as peer:
        yield peer


def test_fitted_estimator_persists_between_requests_and_may_print(peer):
    X, y = np.arange(4.0)[:, None], np.array([0.0, 0, 1, 1])
    parameters = {"n_estimators": 2, "bootstrap": False, "verbose": 2}  # logs to stdout
    peer.request(Worker.fit, "sklearn.ensemble.RandomForestRegressor", parameters, X, y)
    _, predictions = peer.request(Worker.call_method, "predict", X)
    np.testing.assert_array_equal(predictions, y)


def test_predict_splits_matches_local_fits(peer, rng):
    X, y = pd.DataFrame(rng.random((60, 3))), rng.choice(["a", "b", "c"], 60)
    splits = [(X[:40], y[:40], X[40:]), (X[20:], y[20:], X[:20])]
    import_path = "sklearn.ensemble.RandomForestClassifier"
    predictions = peer.request(Worker.predict_splits, import_path, {"n_estimators": 3}, splits)
    for seed, (X_train, y_train, X_test) in enumerate(splits):
        forest = RandomForestClassifier(3, random_state=seed).fit(X_train, y_train)
        pd.testing.assert_frame_equal(predictions[seed], predict_frame(forest, X_test))


def test_exception_in_worker_raises_peer_error(peer):
    with pytest.raises(PeerError, match="no_such_parameter"):
        peer.request(Worker.fit, "sklearn.svm.SVR", {"no_such_parameter": 1}, [[0]], [0])
    assert peer.is_available


@pytest.mark.parametrize(
    ("source", "expected_error"),
    [
        ("raise ImportError('no binary')", "ImportError: no binary"),
        ("import os; os._exit(3)", "exited with status 3"),
    ],
)
def test_installed_peer_that_fails_to_import_is_missing(
    tmp_path, monkeypatch, source, expected_error
):
    (tmp_path / "broken.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with closing(PythonPeer("Broken", "broken", "scikit-learn")) as peer:
        assert peers.get_missing_names([peer]) == ["Broken"]
        assert expected_error in peer.status.error


def test_peer_without_its_interpreter_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    python_peer = PythonPeer("A", "sklearn", "scikit-learn", tmp_path / "python")
    assert peers.get_missing_names([python_peer, peers.RPeer("B")]) == ["A", "B"]


@pytest.mark.slow
@pytest.mark.skipif(not peers.PEER_PYTHON.exists(), reason="needs `make peers`")
@pytest.mark.parametrize(
    ("import_path", "parameters"),
    [
        ("lightgbm.LGBMClassifier", {"verbose": -1, "min_data_per_group": 10}),
        ("catboost.CatBoostClassifier", {"cat_features": ["town"], "allow_writing_files": False}),
    ],
)
def test_peer_environment_learns_from_categorical_columns(rng, import_path, parameters):
    X = pd.DataFrame({"town": pd.Categorical(rng.choice(list("abcd"), 300))})
    y = X["town"].isin(["a", "c"]).map({True: "yes", False: "no"})
    module, parameters = import_path.partition(".")[0], parameters | {"n_estimators": 20}
    with closing(PythonPeer(module, module, module, peers.PEER_PYTHON)) as peer:
        splits = [(X[:200], y[:200], X[200:])]
        (probabilities,) = peer.request(Worker.predict_splits, import_path, parameters, splits)
    assert list(probabilities.idxmax(axis="columns")) == list(y[200:])
