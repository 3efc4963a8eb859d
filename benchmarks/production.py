"""Speed of the features that put a regression forest to use, beside scikit-learn's way."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import inspection
from sklearn.neighbors import NearestNeighbors

import rfcore
from benchmarks.peers import ONNXRUNTIME
from benchmarks.speed import create_scikit_learn_forest
from benchmarks.timing import measure_seconds, run_interleaved_timings
from benchmarks.worker import Worker
from benchmarks.workloads import Workload

GRID_SIZE, NEIGHBOR_COUNT, NEW_ROW_COUNT = 10, 5, 1000

type Timer = Callable[[], float]
type Comparison = tuple[str, Timer, Timer]  # an operation, rfcore's timer and scikit-learn's


def time_production_features(workload: Workload, features: tuple[str, str]) -> pd.DataFrame:
    """Return each operation's milliseconds. `features` are two numeric columns."""
    seconds = {
        operation: run_interleaved_timings(
            {"rfcore": rfcore_timer, "scikit-learn": peer_timer}, workload.round_count
        )[0]
        for operation, rfcore_timer, peer_timer in _list_comparisons(workload, features)
    }
    return 1000 * pd.DataFrame(seconds).T


def _list_comparisons(workload: Workload, features: tuple[str, str]) -> Iterator[Comparison]:
    X, y, X_new = workload.data.X, workload.data.y, workload.data.X_test[:NEW_ROW_COUNT]
    matrix, new_matrix = workload.matrices[0], workload.matrices[1][:NEW_ROW_COUNT]
    forest = workload.create_textbook_forest().fit(X, y)
    reference = create_scikit_learn_forest(workload).fit(matrix, y)

    def create_timer(function: Callable[..., object], *args: object, **kwargs: object) -> Timer:
        return partial(measure_seconds, partial(function, *args, **kwargs))

    for method in "brute", "recursion":
        yield (
            f"two-feature dependence, against `{method}`",
            create_timer(rfcore.partial_dependence, forest, X, features, GRID_SIZE),
            create_timer(
                inspection.partial_dependence,
                *(reference, matrix, X.columns.get_indexer(features)),
                grid_resolution=GRID_SIZE,
                method=method,
            ),
        )

    def find_neighbors() -> object:
        index = NearestNeighbors(n_neighbors=NEIGHBOR_COUNT, metric="hamming", n_jobs=-1)
        return index.fit(reference.apply(matrix)).kneighbors(reference.apply(new_matrix))

    yield (
        f"similar rows for {len(X_new):,} rows",
        create_timer(rfcore.find_similar_rows, forest, X, X_new, NEIGHBOR_COUNT),
        create_timer(find_neighbors),
    )
    if not ONNXRUNTIME.is_available:
        return

    with tempfile.TemporaryDirectory() as directory:
        path, pickle_path = Path(directory, "model.onnx"), Path(directory, "model.pickle")
        yield (
            "ONNX export, against pickling",
            create_timer(rfcore.export_onnx, forest, path),
            create_timer(lambda: pickle_path.write_bytes(pickle.dumps(reference))),
        )
        yield (
            "onnxruntime's load, against unpickling",
            partial(ONNXRUNTIME.request, Worker.load_onnx, path),
            create_timer(lambda: pickle.loads(pickle_path.read_bytes())),
        )
    for row_count, n_jobs in (1, 1), (len(X_new), -1):  # threads slow scikit-learn on one row
        inputs = {
            str(name): column.to_numpy(object if name in forest.categories_ else float)
            for name, column in X_new[:row_count].items()
        }
        yield (
            f"onnxruntime on {row_count:,} row(s), against `predict`",
            partial(_time_inference, inputs),
            create_timer(reference.set_params(n_jobs=n_jobs).predict, new_matrix[:row_count]),
        )


def _time_inference(inputs: dict[str, np.ndarray]) -> float:
    return ONNXRUNTIME.request(Worker.call_method, "run", None, inputs)[0]
