"""Interleaved timings: implementations run in turn, and each one's minimum time is reported."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.peers import Peer, get_missing_names

# Noise matters little to a run longer than this, so it gets only two rounds.
LONG_RUN_SECONDS = 4.0


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def run_interleaved_timings(
    implementations: Mapping[str, Callable[[], float | tuple[float, ...]]], round_count: int
) -> pd.DataFrame:
    """Return a row of minima for each implementation.

    An implementation times itself: it returns seconds, or a tuple whose first item is seconds.
    """
    runs: dict[str, list[np.ndarray]] = {name: [] for name in implementations}
    for round_index in range(round_count):
        for name, run in implementations.items():
            # The first round includes compilation and other warm-up, so a second always follows.
            if round_index < 2 or min(result[0] for result in runs[name]) < LONG_RUN_SECONDS:
                runs[name].append(np.atleast_1d(run()))
    return pd.DataFrame({name: np.min(results, axis=0) for name, results in runs.items()}).T


def time_functions(functions: Mapping[str, Callable[[], object]], round_count: int) -> pd.Series:
    """Return the minimum seconds that each function takes in this process."""
    timers = {name: partial(measure_seconds, function) for name, function in functions.items()}
    return run_interleaved_timings(timers, round_count)[0]


def add_speedup(seconds: pd.DataFrame, peers: Sequence[Peer]) -> pd.DataFrame:
    """Add a column with the fastest peer's time divided by rfcore's, unless a peer is missing.

    The missing peer could be the fastest, so a ratio without it would overstate the speed-up.
    """
    if get_missing_names(peers):
        return seconds
    fastest = seconds[[peer.name for peer in peers]].min(axis="columns")
    return seconds.assign(**{"speed-up": fastest / seconds["rfcore"]})
