"""Find numbers that probably stand for a missing value, such as -999."""

import re

import numpy as np

MAX_SENTINELS, MIN_OTHER_VALUES = 3, 5


def find_sentinels(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return the few extreme values, frequent or made of nines, that are far from all others."""
    extremes = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not any(end.is_integer() or _is_nines(end) for end in extremes):  # saves the sort
        return []
    min_count, distinct = max(3, 0.005 * counts.sum()), np.unique(values[~np.isnan(values)])
    sentinels = set[float]()
    for size in range(1, min(MAX_SENTINELS, len(distinct) - MIN_OTHER_VALUES) + 1):
        for ends, others in np.split(distinct, [size]), np.split(distinct, [-size])[::-1]:
            spread, distance = others[-1] - others[0], abs(ends - others[[0, -1], None]).min()
            mean_gap, are_nines = spread / len(others), all(map(_is_nines, ends))
            is_only_negative = ends[-1] < 0 <= others[0] and len(others) > 20
            is_far = distance > (mean_gap if is_only_negative else spread)
            is_apart = (is_far and not (ends % 1).any()) or (are_nines and distance > 5 * mean_gap)
            row_counts = (counts[values == end].sum() for end in ends)
            if (is_far and are_nines) or (is_apart and min(row_counts) >= min_count):
                sentinels.update(ends)
    return sorted(sentinels)


def _is_nines(value: float) -> bool:
    return re.fullmatch(r"-?9+[6-9](\.9+)?", f"{value:.10g}") is not None
