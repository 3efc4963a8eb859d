"""How a model's probabilities become classes, and how far its intervals are widened."""

from typing import NamedTuple

import numpy as np

from .._kernels.layout import Array
from .scoring import convert_to_predictions


class DecisionRule(NamedTuple):
    """`fit` gives the default, which changes nothing. A report sets the others."""

    positive_index: int | None = None  # of two classes, the one that `threshold` applies to
    threshold: float | None = None  # the minimum probability of the positive class
    interval_margin: float = 0.0  # added to each end of the 90% interval

    def predict(self, means: Array, classes: Array) -> Array:
        if self.positive_index is None:
            return convert_to_predictions(means, classes)
        is_positive = means[:, self.positive_index] >= self.threshold
        return classes[np.where(is_positive, self.positive_index, 1 - self.positive_index)]

    def widen_quantiles(self, quantiles: Array, levels: Array) -> Array:
        """Narrower intervals get a proportional part of the margin, so quantiles never cross."""
        return quantiles + self.interval_margin * np.interp(levels, [0.05, 0.5, 0.95], [-1, 0, 1])
