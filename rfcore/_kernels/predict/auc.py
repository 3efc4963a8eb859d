"""Per-row components of the area under the ROC curve, which give its standard error."""

from ..jit import jit_entry_point
from ..layout import Array


@jit_entry_point
def compute_placements(
    scores: Array, sort_orders: Array, is_positive: Array, weights: Array, placements: Array
) -> None:
    """Set every row's placement value for each `scores[i]`, given its argsort `sort_orders[i]`.

    A placement is the weight of the other class that the row is ranked correctly against, with ties
    as half. If `weights` sum to 1 in each class, either class's mean placement is the AUC (DeLong,
    DeLong and Clarke-Pearson 1988).
    """
    for i, order in enumerate(sort_orders):
        start, negatives_below, positives_above = 0, 0.0, 1.0
        while start < len(order):
            stop, tied_positives, tied_negatives = start, 0.0, 0.0
            while stop < len(order) and scores[i, order[stop]] == scores[i, order[start]]:
                row = order[stop]
                tied_positives += weights[row] * is_positive[row]
                tied_negatives += weights[row] * (not is_positive[row])
                stop += 1
            for row in order[start:stop]:
                if is_positive[row]:
                    placements[i, row] = negatives_below + tied_negatives / 2
                else:
                    placements[i, row] = positives_above - tied_positives / 2
            negatives_below += tied_negatives
            positives_above -= tied_positives
            start = max(stop, start + 1)
