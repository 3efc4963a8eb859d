"""Evaluation of a search's candidates in order, sharing trees within time and memory limits."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from .._input.parameters import ForestParameters, has_oob_rows, make_cache_key
from .._input.training import TrainingData
from .._kernels.layout import Array, StoppingParams, TrainingTable
from .._parallel.workers import Workers, open_workers
from .fit import draw_seed
from .grow import grow_candidates
from .pilot import get_auto_parameter_names, resolve_auto_parameters, run_pilot
from .ridge import fit_trend
from .scoring import Metric, Predictions, is_higher_better
from .trend import Trend, apply_trend

# Candidates that differ only in these are prefixes and prunings of one forest.
SHAREABLE_PARAMETERS = ("n_estimators", *StoppingParams._fields)
# The encoded table depends on these.
TABLE_PARAMETERS = (
    "category_order",
    "max_bins",
    "class_weight",
    "splitter",
    "categorical_features",
    "monotonic_cst",
)
MAX_SHARING, MAX_SHARED_CELLS = 64, 10_000_000  # candidates; candidates x rows x classes


class CandidateResult(NamedTuple):
    score: float
    curve: Array  # of OOB errors, tree by tree
    higher_is_better: bool

    @property
    def loss(self) -> float:
        return -self.score if self.higher_is_better else self.score


class DeadlineExceeded(Exception):
    pass


class Search:
    """Computes for each candidate the result of a separate fit."""

    def __init__(
        self, prepare_data: Callable[[ForestParameters], TrainingData], metric: Metric
    ) -> None:
        self.prepare_data, self.metric = prepare_data, metric
        self.deadline = math.inf
        self.higher_is_better: bool | None = None
        self.encoded: dict[str, tuple[TrainingData, Trend | None]] = {}
        self.workers: dict[tuple[str, float | str], Workers] = {}
        self.seeds: dict[str, int] = {}
        self.pilot_selections: dict[str, dict[str, float]] = {}
        self.exit_stack = ExitStack()

    def run(
        self, candidates: list[ForestParameters], deadline: float
    ) -> Generator[CandidateResult]:
        """Yield the results in order until `deadline`. The first candidate always completes."""
        queues: dict[str, deque[int]] = defaultdict(deque)
        for index, candidate in enumerate(candidates):
            queues[_make_key(candidate, exclude=SHAREABLE_PARAMETERS)].append(index)

        finished: dict[int, CandidateResult] = {}
        with self.exit_stack:
            for index, candidate in enumerate(candidates):
                if index not in finished:
                    queue = queues[_make_key(candidate, exclude=SHAREABLE_PARAMETERS)]
                    count = self._get_batch_capacity(candidate)
                    if deadline < math.inf:  # start small, since interrupted work is lost
                        count = min(count, 1 + index // 4)
                    indices = [queue.popleft() for _ in range(min(count, len(queue)))]
                    try:
                        for i, result in self._evaluate_batch([candidates[j] for j in indices]):
                            finished[indices[i]] = result
                    except DeadlineExceeded:
                        return
                yield finished.pop(index)
                self.deadline = deadline

    def _get_training_data(self, parameters: ForestParameters) -> tuple[TrainingData, Trend | None]:
        key = _make_table_key(parameters)
        if key not in self.encoded:
            training = self.prepare_data(parameters)
            self.encoded[key] = training, fit_trend(training) if parameters.trend_weight else None
        return self.encoded[key]

    def _get_workers(self, table: TrainingTable, parameters: ForestParameters) -> Workers:
        key = _make_table_key(parameters), parameters.trend_weight
        if key not in self.workers:
            worker_context = open_workers(table, parameters.n_jobs)
            self.workers[key] = self.exit_stack.enter_context(worker_context)
        return self.workers[key]

    def _get_batch_capacity(self, parameters: ForestParameters) -> int:
        """Return how many candidates' OOB results fit in memory at once."""
        table = self._get_training_data(parameters)[0].table
        cells = len(table.X) * max(table.n_classes, 1)
        return min(max(MAX_SHARED_CELLS // cells, 1), MAX_SHARING)

    def _evaluate_batch(
        self, batch: list[ForestParameters]
    ) -> Iterator[tuple[int, CandidateResult]]:
        self._check_deadline()
        training, _ = self._get_training_data(batch[0])
        if not has_oob_rows(batch[0], training.table):
            yield from enumerate(
                CandidateResult(np.nan, np.full(candidate.n_estimators, np.nan), False)
                for candidate in batch
            )
            return
        random_state = batch[0].random_state
        seed = self.seeds.setdefault(repr(random_state), draw_seed(random_state))
        resolved = [self._resolve_parameters(candidate, seed) for candidate in batch]
        keys = [(candidate.trend_weight, candidate.max_bins) for candidate in resolved]
        for key in dict.fromkeys(keys):
            indices = [i for i, other in enumerate(keys) if other == key]
            results = self._score_candidates([resolved[i] for i in indices], seed)
            yield from ((indices[i], result) for i, result in results)

    def _score_candidates(
        self, candidates: list[ForestParameters], seed: int
    ) -> Iterator[tuple[int, CandidateResult]]:
        """Grow and score resolved candidates that have the same table and trend weight."""
        training, trend = self._get_training_data(candidates[0])
        table, trend = apply_trend(training.table, trend, candidates[0].trend_weight)
        workers = self._get_workers(table, candidates[0])
        results = grow_candidates(workers, table, seed, candidates, self._check_deadline, trend)
        for i, oob in results:
            predictions = Predictions.from_oob_state(
                oob.state, training.table.target, oob.targets.weights, training.classes, trend
            )
            score = self._compute_score(predictions)
            yield i, CandidateResult(score, np.array(oob.curve), bool(self.higher_is_better))

    def _resolve_parameters(self, parameters: ForestParameters, seed: int) -> ForestParameters:
        if not get_auto_parameter_names(parameters):
            return parameters
        training, trend = self._get_training_data(parameters)
        key = _make_key(parameters, exclude=("n_estimators", "n_iter_no_change", "tol"))
        if key not in self.pilot_selections:
            self.pilot_selections[key] = run_pilot(
                training, trend, parameters, seed, self._check_deadline
            )
        classify = len(training.classes) > 0
        return resolve_auto_parameters(parameters, self.pilot_selections[key], classify)

    def _compute_score(self, predictions: Predictions) -> float:
        if len(np.unique(predictions.target)) < 2:
            return np.nan
        if self.higher_is_better is None:
            self.higher_is_better = is_higher_better(self.metric, predictions)
        return float(self.metric(predictions))

    def _check_deadline(self, *_: object) -> None:
        if time.monotonic() >= self.deadline:
            raise DeadlineExceeded


def _make_table_key(parameters: ForestParameters) -> str:
    values = [getattr(parameters, name) for name in TABLE_PARAMETERS]
    return make_cache_key([*values, bool(parameters.trend_weight)])


def _make_key(parameters: ForestParameters, exclude: tuple[str, ...]) -> str:
    return make_cache_key(value for name, value in vars(parameters).items() if name not in exclude)
