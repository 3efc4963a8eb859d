"""Fit and time any estimator with scikit-learn's interface, on request from `peers.PythonPeer`.

This script runs in the peer's interpreter, so it must be valid Python 3.14 and must not import
rfcore. Requests and responses are pickles on stdin and stdout. The process stays alive between
requests, so imports and other warm-up costs are paid only once.
"""

import os
import pickle
import pkgutil
import signal
import sys
import time
import warnings
from collections.abc import Iterable, Mapping
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator


class Worker:
    """Each method is a request. `fit` stores the estimator that `call_method` uses."""

    def get_version(self, module: str, distribution: str) -> str:
        import_module(module)
        return metadata.version(distribution)

    def fit(
        self, import_path: str, parameters: Mapping[str, object], X: ArrayLike, y: ArrayLike
    ) -> float:
        """Construct an estimator, and return the seconds that its `fit` takes."""
        self.estimator = pkgutil.resolve_name(import_path)(**parameters)
        start = time.perf_counter()
        self.estimator.fit(X, y)
        return time.perf_counter() - start

    def call_method(self, name: str, *arguments: object) -> tuple[float, np.ndarray]:
        """Return the seconds that a method of the fitted estimator takes, and its result."""
        start = time.perf_counter()
        result = getattr(self.estimator, name)(*arguments)
        return time.perf_counter() - start, result

    def load_onnx(self, path: Path) -> float:
        """Make an onnxruntime session the estimator, and return the seconds that this takes."""
        onnxruntime = import_module("onnxruntime")
        start = time.perf_counter()
        self.estimator = onnxruntime.InferenceSession(path)
        return time.perf_counter() - start

    def predict_splits(
        self,
        import_path: str,
        parameters: Mapping[str, object],
        splits: Iterable[tuple[ArrayLike, ArrayLike, ArrayLike]],
    ) -> list[pd.DataFrame]:
        """Fit and predict each (X, y, X_test), with the split's index as `random_state`."""
        predictions = []
        for seed, (X, y, X_test) in enumerate(splits):
            self.fit(import_path, {**parameters, "random_state": seed}, X, y)
            predictions.append(predict_frame(self.estimator, X_test))
        return predictions


def predict_frame(estimator: BaseEstimator, X: ArrayLike) -> pd.DataFrame:
    """Return one column of predictions, or a column of probabilities for each class."""
    if hasattr(estimator, "predict_proba"):
        return pd.DataFrame(estimator.predict_proba(X), columns=estimator.classes_)
    return pd.DataFrame(estimator.predict(X))


def serve_requests() -> None:
    """Answer each request with (result, error message), until stdin closes."""
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a peer's log must not corrupt a response
    # scikit-learn's forests emit this spuriously when they have categorical features.
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a kernel's shutdown interrupts its children
    worker = Worker()
    while requests.peek():
        name, arguments, keywords = pickle.load(requests)
        try:
            response = getattr(worker, name)(*arguments, **keywords), ""
        except Exception as error:
            response = None, f"{type(error).__name__}: {error}"
        pickle.dump(response, responses)
        responses.flush()


if __name__ == "__main__":
    serve_requests()
