"""The pilot: small forests whose OOB loss selects the parameters that are "oob"."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._input.parameters import (
    OOB,
    ForestParameters,
    count_features,
    count_sampling_units,
    get_mtry_candidates,
    get_sample_size,
    get_textbook_rules,
    has_oob_rows,
)
from .._input.rank_codes import build_table
from .._input.training import TrainingData
from .._kernels.layout import Array, TrainingTable, Trees, make_read_only_view
from .._kernels.memory import release_free_memory
from .._parallel.workers import create_thread_pool
from .grow import grow_candidates
from .large_pilot import MIN_LARGE_ROWS, select_cheaper_parameters
from .oob import OOBAccumulator
from .pilot_loss import estimate_infinite_forest_losses
from .trend import Trend, subtract_offsets

PILOT_PARAMETERS = ("max_features", "min_samples_split", "trend_weight")
NODE_SIZES = (2, 6, 24, 96, 384)  # values of min_samples_split; finer steps choose no better
MIN_TREES, MAX_TREES, ROW_TREE_BUDGET = 8, 48, 60_000  # per mtry: trees = budget / rows
MIN_ROWS, MIN_GROUPS = 50, 5  # fewer cannot distinguish the candidates
MAX_ROWS, MAX_CELLS = 30_000, 2_000_000  # rows; rows x classes. Larger data is subsampled
COMPLEXITY_PENALTY = 0.005  # relative loss per doubling of mtry / sqrt(node size)
MIN_STANDARD_ERRORS = 0.5  # the improvement that a change of mtry also requires
# The trend's weight starts halfway, which is seldom far from the best, and moves on more evidence.
INITIAL_TREND_WEIGHT, MIN_TREND_STANDARD_ERRORS = 0.5, 1.0


class Trial(NamedTuple):
    """The result of one candidate."""

    max_features: float | str | None
    min_samples_split: float | str
    trend_weight: float
    row_losses: Array  # weighted; all trials have the same samples, and so the same rows here
    loss: float  # their mean, plus the complexity penalty

    def is_better_than(self, other: Trial, min_standard_errors: float) -> bool:
        differences = self.row_losses - other.row_losses
        scale = np.abs(differences).max() or 1  # keeps squares finite
        std_error = scale * np.std(differences / scale) / len(differences) ** 0.5
        return self.loss + min_standard_errors * std_error < other.loss


def get_auto_parameter_names(parameters: ForestParameters) -> list[str]:
    return [name for name in PILOT_PARAMETERS if getattr(parameters, name) == OOB]


def run_pilot(
    training: TrainingData,
    trend: Trend | None,
    parameters: ForestParameters,
    seed: int,
    on_batch: Callable[[Trees], object] = lambda trees: None,
) -> dict[str, float]:
    """Select values for the parameters that are "oob"; none if the data is insufficient."""
    selection = _select_on_subsample(training, trend, parameters, seed, on_batch)
    is_large = len(training.table.X) >= MIN_LARGE_ROWS
    if is_large and "min_samples_split" in selection and parameters.splitter == "best":
        parameters = resolve_auto_parameters(parameters, selection, training.table.n_classes > 0)
        selection |= select_cheaper_parameters(training, trend, parameters, seed + 1, on_batch)
        release_free_memory()
    return selection


def can_reuse_selection(selection: dict[str, float], parameters: ForestParameters) -> bool:
    """Return whether an earlier pilot's `selection` sets exactly what `parameters` leave to it."""
    return set(get_auto_parameter_names(parameters)) <= set(selection) and all(
        getattr(parameters, name) == OOB for name in selection
    )


def _select_on_subsample(
    training: TrainingData,
    trend: Trend | None,
    parameters: ForestParameters,
    seed: int,
    on_batch: Callable[[Trees], object],
) -> dict[str, float]:
    names = get_auto_parameter_names(parameters)
    if not (names and has_oob_rows(parameters, training.table)):
        return {}
    table, rows, parameters = _subsample_table(training, parameters, seed)
    is_too_small = len(table.X) < MIN_ROWS or count_sampling_units(table) < MIN_GROUPS
    if is_too_small or np.ptp(table.target) == 0:
        return {}

    n_trees = min(max(ROW_TREE_BUDGET // len(table.X), MIN_TREES), MAX_TREES)
    parameters = replace(parameters, n_estimators=n_trees, n_iter_no_change=None)

    def find_best_trial(mtry: float | str | None, weight: float, sizes: list[float | str]) -> Trial:
        candidates = [replace(parameters, max_features=mtry, min_samples_split=n) for n in sizes]
        residuals = table
        if trend and weight:
            residuals = subtract_offsets(table, weight * trend.oob_offsets[rows])
        workers = create_thread_pool(residuals, parameters.n_jobs)
        # A separate seed keeps the selection independent of the final forest's samples.
        results = grow_candidates(
            workers, residuals, seed + 1, candidates, on_batch, tree_losses=True
        )
        trials = (_score_trial(mtry, sizes[i], weight, oob, table) for i, oob in results)
        return min(trials, key=lambda trial: trial.loss)

    node_sizes: list[float | str] = (
        list(NODE_SIZES) if "min_samples_split" in names else [parameters.min_samples_split]
    )
    mtrys: list[float | str | None] = [parameters.max_features]
    if "max_features" in names:
        mtrys = list(get_mtry_candidates(table.n_classes > 0, len(table.columns)))
    initial_mtry, *higher_mtrys = mtrys
    initial_weight = INITIAL_TREND_WEIGHT if "trend_weight" in names else parameters.trend_weight
    best = find_best_trial(initial_mtry, float(initial_weight) if trend else 0.0, node_sizes)
    if np.isnan(best.loss):
        return {}
    if trend and "trend_weight" in names:
        index = node_sizes.index(best.min_samples_split)  # skip the small, expensive sizes
        trial = find_best_trial(initial_mtry, 1.0, node_sizes[max(index - 1, 0) :])
        if trial.loss >= best.loss:  # at 0, try every node size, as the plain forest's pilot does
            trial = find_best_trial(initial_mtry, 0.0, node_sizes)
        best = trial if trial.is_better_than(best, MIN_TREND_STANDARD_ERRORS) else best
    # Increase mtry while the loss falls. A lower mtry than the textbook's gains nothing on average.
    for mtry in higher_mtrys:
        index = node_sizes.index(best.min_samples_split)  # it rarely falls as mtry rises
        trial = find_best_trial(mtry, best.trend_weight, node_sizes[index : index + 2])
        if trial.loss >= best.loss:
            break
        best = trial if trial.is_better_than(best, MIN_STANDARD_ERRORS) else best
    return {name: getattr(best, name) for name in names}


def resolve_auto_parameters(
    parameters: ForestParameters, pilot_selection: dict[str, float], classify: bool
) -> ForestParameters:
    """Replace each "oob" by the pilot's selection, or else by the textbook value."""
    values: dict[str, Any] = get_textbook_rules(classify) | {"trend_weight": 0.0} | pilot_selection
    return replace(parameters, **{n: v for n, v in values.items() if getattr(parameters, n) == OOB})


def _subsample_table(
    training: TrainingData, parameters: ForestParameters, seed: int
) -> tuple[TrainingTable, Array | slice, ForestParameters]:
    """Return the pilot's table, row indices and parameters. Winsorizing keeps the loss robust."""
    table = training.table._replace(target=training.table.winsorized_target, has_outliers=False)
    max_rows = min(MAX_ROWS, MAX_CELLS // max(table.n_classes, 1))
    if len(table.X) <= max_rows:
        return table, slice(None), parameters

    # Sample whole groups; if too few would remain, also sample rows within the groups.
    rng, n_units = np.random.RandomState(seed % 2**32), count_sampling_units(table)
    units = table.groups if len(table.groups) else np.arange(n_units)
    n_kept = max(n_units * max_rows // len(table.X), 20 * MIN_GROUPS)
    rows = np.flatnonzero(rng.permutation(n_units)[units] < n_kept)
    rows = np.sort(rng.permutation(rows)[:max_rows])
    subsample = build_table(
        make_read_only_view(table.X[rows]),
        training.schema,
        table.directions,
        table.target[rows],
        table.n_classes,
        training.weights[training.weights > 0][rows],
        pd.factorize(units[rows])[0].astype(np.int32) if len(table.groups) else table.groups,
        parameters,
    )
    # Keep the sampling fraction; if it is small, keep the sample size, up to 2/3 of the units.
    size, n_subsample_units = get_sample_size(parameters, table), count_sampling_units(subsample)
    size = max(size * n_subsample_units // n_units, min(size, n_subsample_units * 2 // 3), 1)
    return subsample, rows, replace(parameters, max_samples=size)


def _score_trial(
    mtry: float | str | None,
    size: float | str,
    trend_weight: float,
    oob: OOBAccumulator,
    table: TrainingTable,
) -> Trial:
    """Penalize the loss by training cost, so that the faster of two similar candidates wins."""
    cost = count_features(mtry, len(table.columns)) / oob.stopping.min_samples_split**0.5
    row_losses = estimate_infinite_forest_losses(oob)[oob.state.n_oob_trees > 1]
    loss = row_losses.mean() if len(row_losses) else np.nan
    penalty = abs(loss) * COMPLEXITY_PENALTY * np.log2(cost)
    return Trial(mtry, size, trend_weight, row_losses, loss + penalty)
