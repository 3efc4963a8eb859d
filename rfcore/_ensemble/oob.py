"""Out-of-bag error as trees arrive, and early stopping."""

from collections.abc import Sequence

import numpy as np

from .._input.parameters import ForestParameters, make_stopping_params
from .._kernels.layout import Array, ScoringTargets, TrainingTable, Trees, make_read_only_view
from .._kernels.predict.oob import OOBState, add_oob_predictions
from .trend import Trend


class OOBAccumulator:
    """Accumulates one forest's OOB predictions and error curve, batch by batch."""

    def __init__(
        self,
        table: TrainingTable,
        parameters: ForestParameters,
        trend: Trend | None = None,
        sampled_target_ranks: bool = False,
        tree_losses: bool = False,
    ) -> None:
        self.stopping = make_stopping_params(parameters, table)
        self.target_tree_count: int = parameters.n_estimators
        self.n_iter_no_change, self.tolerance = parameters.n_iter_no_change, parameters.tol
        n_rows = len(table.target)
        weights = table.weights if len(table.weights) else np.ones(n_rows)
        self.targets = ScoringTargets(
            make_read_only_view(table.target), make_read_only_view(weights), table.n_classes > 0
        )
        # The trees' means at which the whole model's prediction is clipped.
        self.bounds = np.empty((0, 2))
        if trend:
            self.bounds = trend.get_target_range(trend.oob_folds).T - trend.oob_offsets[:, None]
        self.curve: list[float] = []
        self.state = OOBState(
            totals=np.zeros((n_rows, max(table.n_classes, 1))),
            n_oob_trees=np.zeros(n_rows, np.int32),
            predicted_class=np.zeros(n_rows, np.uint16),
            losses=np.zeros(n_rows),
            sampled_target_ranks=np.zeros((n_rows if sampled_target_ranks else 0, 2), np.int32),
            sample_distances=np.full(n_rows if sampled_target_ranks else 0, np.inf),
            tree_losses=np.zeros(n_rows if tree_losses else 0),
        )

    @property
    def done(self) -> bool:
        if self.n_iter_no_change and has_stalled(self.curve, self.n_iter_no_change, self.tolerance):
            return True
        return len(self.curve) >= self.target_tree_count

    def add(self, trees: Trees, leaf_ids: Array, pruning_index: int) -> None:
        tree_index, row_buffer = 0, np.empty(leaf_ids.shape[2], np.uint32)
        while tree_index < len(leaf_ids) and not self.done:
            n_remaining = min(len(leaf_ids), self.target_tree_count - len(self.curve))
            losses = np.empty(1 if self.n_iter_no_change else n_remaining)
            add_oob_predictions(
                trees,
                leaf_ids,
                tree_index,
                pruning_index,
                self.targets,
                self.bounds,
                self.state,
                row_buffer,
                losses,
            )
            self.curve += (losses if self.targets.classify else np.sqrt(losses)).tolist()
            tree_index += len(losses)


def has_stalled(errors: Sequence[float], rounds: int, tolerance: float) -> bool:
    """h2o's stopping rule: none of the last `rounds` moving averages improves by `tolerance`."""
    if len(errors) <= 2 * rounds:
        return False
    oldest, *newer = np.convolve(errors[-2 * rounds :], np.ones(rounds), "valid")
    return bool(min(newer) >= oldest * (1 - np.sign(oldest) * tolerance))
