"""Fitting: select the "oob" parameters, grow the trees, and assemble the model."""

from dataclasses import replace

import numpy as np
from sklearn.utils import check_random_state

from .._input.parameters import ForestParameters, get_max_bins, make_tree_params
from .._input.training import TrainingData, compute_fingerprint, rebuild_table
from .._input.types import RandomSeed
from .._kernels.layout import Array, Trees
from .._kernels.predict.oob import OOBState
from .._parallel.workers import open_workers
from .._progress import show_progress
from .grow import grow_forests
from .model import Model
from .oob import OOBAccumulator
from .pilot import can_reuse_selection, resolve_auto_parameters, run_pilot
from .predict import predict_means
from .ridge import fit_trend
from .tree_arrays import TreeStore, select_trees
from .trend import apply_trend


def draw_seed(random_state: RandomSeed) -> int:
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def fit_model(
    training: TrainingData, parameters: ForestParameters, previous: Model | None
) -> Model:
    """Grow a forest, or add trees to `previous` for a warm start."""
    classify = len(training.classes) > 0
    trend = fit_trend(training) if parameters.trend_weight else None
    seed = previous.seed if previous else draw_seed(parameters.random_state)
    if previous and can_reuse_selection(previous.pilot_selection, parameters):
        pilot_selection = previous.pilot_selection
    else:
        pilot_selection = run_pilot(training, trend, parameters, seed)
    parameters = resolve_auto_parameters(parameters, pilot_selection, classify)
    if "max_bins" in pilot_selection:
        training = replace(training, table=rebuild_table(training, parameters))
    table, trend = apply_trend(training.table, trend, parameters.trend_weight)

    tree_parameters = make_tree_params(parameters, table)
    oob = OOBAccumulator(table, parameters, trend, sampled_target_ranks=not classify)
    store = TreeStore(oob.target_tree_count)
    if previous:
        if not (
            (previous.params, previous.stopping) == (tree_parameters, oob.stopping)
            and (previous.max_bins, previous.directions)
            == (get_max_bins(parameters), table.directions)
            and previous.trend_weight == (trend.weight if trend else 0)
            and _has_same_data(previous, training)
        ):
            raise ValueError("warm_start=True requires the same data and parameters as before.")
        if oob.target_tree_count < previous.n_trees:
            raise ValueError(
                f"With warm_start=True, n_estimators must be at least the {previous.n_trees}"
                f" trees already grown; got {oob.target_tree_count}."
            )
        oob.curve = previous.curve.tolist()
        oob.state = OOBState(*(part.copy() for part in previous.oob))
        store.add(previous.trees)

    n_new_trees = oob.target_tree_count - len(oob.curve)
    with show_progress(n_new_trees, "tree", parameters.verbose) as progress_bar:

        def store_batch(trees: Trees) -> None:
            store.add(trees)
            progress_bar.update(len(trees.gains))

        with open_workers(table, parameters.n_jobs) as workers:
            grow_forests(workers, table, seed, tree_parameters, [oob], store_batch)

    model = Model(
        schema=training.schema,
        classes=training.classes,
        seed=seed,
        params=tree_parameters,
        stopping=oob.stopping,
        pilot_selection=pilot_selection,
        max_bins=get_max_bins(parameters),
        directions=table.directions,
        trees=store.get_first_trees(len(oob.curve)),
        fingerprint=compute_fingerprint(table.X, training.table.target),
        target=training.table.target,
        weights=training.weights,
        groups=training.groups,
        oob=oob.state,
        zero_weight_predictions=np.empty(0),
        curve=np.array(oob.curve),
        trend=trend,
    )
    predictions = _predict_zero_weight_rows(model, training.zero_weight_rows, parameters.n_jobs)
    if trend:
        folds = trend.folds[training.weights == 0]
        sums = trend.sum_terms(training.zero_weight_rows, folds=folds)
        predictions = trend.combine(sums, predictions, folds)
    return replace(model, zero_weight_predictions=predictions)


def _has_same_data(previous: Model, training: TrainingData) -> bool:
    return (
        previous.schema == training.schema
        and previous.fingerprint.matches(training.table.X, training.table.target)
        and np.array_equal(previous.weights, training.weights)
        and np.array_equal(previous.groups, training.groups)
    )


def _predict_zero_weight_rows(model: Model, X: Array, n_jobs: int | None) -> Array:
    """Return the OOB predictions of rows of weight 0: by each tree that omits the row's group."""
    n_classes = len(model.classes)
    if not (len(model.groups) and len(X)):
        return predict_means(model.trees, X, n_classes, n_jobs)
    totals, counts = np.zeros((len(X), model.n_outputs)), np.zeros((len(X), 1))
    for i in range(model.n_trees):
        is_oob = model.count_inbag_draws(range(i, i + 1))[:, ~model.has_positive_weight].T == 0
        totals += is_oob * predict_means(select_trees(model.trees, i, i + 1), X, n_classes, n_jobs)
        counts += is_oob
    with np.errstate(invalid="ignore"):
        return totals / counts
