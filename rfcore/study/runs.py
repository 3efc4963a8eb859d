"""Repeat an experiment over splits and seeds.

The result is *runs*: a DataFrame with a row per (split, seed) and a column per measurement.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from rfcore._progress import show_progress
from rfcore.forest import Forest
from rfcore.study.curve_cache import Overrides, get_oob_curves
from rfcore.study.datasets import Dataset
from rfcore.study.experiments import fit_forest


def run_experiment[Name](
    experiment: Callable[[Dataset, int], Mapping[Name, float] | pd.Series],
    splits: Sequence[Dataset],
    seeds: Sequence[int],
) -> pd.DataFrame:
    """Call `experiment(data, seed)` for every split and seed; each result becomes a row."""
    if not seeds:
        raise ValueError(f"seeds must contain at least one seed; got {seeds!r}.")
    rows, run_count = {}, len(splits) * len(seeds)
    # A single run displays its own progress bar.
    with show_progress(run_count, "run", None if run_count > 1 else 0) as progress_bar:
        for data, seed in product(splits, seeds):
            rows[data.split, seed] = pd.Series(experiment(data, seed))
            progress_bar.update()
    return pd.concat(rows, axis="columns", names=["split", "seed"]).T


def evaluate_variants[Name](
    template: Forest,
    splits: Sequence[Dataset],
    seeds: Sequence[int],
    variants: Mapping[Name, Overrides],
) -> pd.DataFrame:
    """Return runs of cached OOB errors, with a column for each named set of overrides."""

    def get_errors(data: Dataset, seed: int) -> dict[Name, float]:
        candidates = [{"random_state": seed, **overrides} for overrides in variants.values()]
        curves = get_oob_curves(template, data, candidates)
        return {name: curve[-1] for name, curve in zip(variants, curves, strict=True)}

    return run_experiment(get_errors, splits, seeds)


def sweep_parameters(
    template: Forest, splits: Sequence[Dataset], seeds: Sequence[int], **grid: Iterable[object]
) -> pd.DataFrame:
    """Return runs of OOB errors, with a column for each combination of the values in `grid`."""
    points = {point: dict(zip(grid, point, strict=True)) for point in product(*grid.values())}
    runs = evaluate_variants(template, splits, seeds, points).rename_axis(columns=list(grid))
    if len(grid) == 1:
        runs.columns = runs.columns.get_level_values(0)
    return runs.sort_index(axis="columns")


def scale_timed_trees(data: Dataset, tree_count: int) -> int:
    """Return `tree_count`, or on a small table a multiple that takes long enough to time."""
    return tree_count * max(2_000 // len(data.X), 1)


def time_variants[Name](
    template: Forest, data: Dataset, seeds: Sequence[int], variants: Mapping[Name, Overrides]
) -> pd.DataFrame:
    """Return runs of CPU seconds to grow each variant's trees, on one thread.

    Each is the minimum of three fits, less that of a one-tree fit, which is mostly input encoding.
    """

    def measure_seconds(data: Dataset, seed: int) -> dict[Name, float]:
        candidates = [{"n_estimators": 1}, *variants.values()]
        seconds = np.full(len(candidates), np.inf)
        for _, (index, overrides) in product(range(3), enumerate(candidates)):
            start = time.process_time()  # less sensitive to other processes than wall-clock time
            fit_forest(template, data, seed, n_jobs=1, **overrides)
            seconds[index] = min(seconds[index], time.process_time() - start)
        return dict(zip(variants, seconds[1:] - seconds[0], strict=True))

    return run_experiment(measure_seconds, [data], seeds)


def merge_runs(*runs: pd.DataFrame) -> pd.DataFrame:
    """Merge runs of one experiment. Columns that lack a split or seed get NaN there."""
    merged = pd.concat(runs).groupby(["split", "seed"], sort=False).first()
    return merged.sort_index(axis="columns")
