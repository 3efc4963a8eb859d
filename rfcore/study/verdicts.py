"""The two decision rules: one for numbers, and one for claims."""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from rfcore.study.reference import ToleranceKind

MIN_SEEDS = 5  # for a verdict on a claim
TIE_PERCENT = 1  # the equivalence margin, where a claim says that two errors are equal


class Verdict(StrEnum):
    WITHIN_TOLERANCE = "within tolerance"
    DIFFERS = "differs"
    OUTSIDE_TOLERANCE = "outside tolerance"
    HOLDS = "holds"
    HOLDS_IN_PART = "holds in part"
    DOES_NOT_HOLD = "does not hold"
    WITHIN_NOISE = "within noise"
    NOT_JUDGED = "not judged"
    NOT_RUN = "not run"


FAILURES = [Verdict.OUTSIDE_TOLERANCE, Verdict.NOT_JUDGED, Verdict.NOT_RUN]  # in a full run


class Effect(NamedTuple):
    """The quantity that a claim is about, and the open interval in which the claim is true."""

    label: str
    unit: str
    above: float
    below: float
    signed: bool  # whether a positive value is formatted with "+"


def judge_number(value: float, target: pd.Series) -> Verdict:
    """Compare `value` with a row of `reference.load_targets`: its tolerance, then its range."""
    difference = value - target.published
    is_within_tolerance = {
        ToleranceKind.ABSOLUTE: abs(difference) <= target.tolerance,
        ToleranceKind.RELATIVE: abs(difference) <= target.tolerance * abs(target.published),
        ToleranceKind.AT_LEAST: difference >= 0,
        ToleranceKind.AT_MOST: difference <= 0,
    }[target.tolerance_kind]
    if is_within_tolerance:
        return Verdict.WITHIN_TOLERANCE
    is_expected = target.expected_low <= value <= target.expected_high
    return Verdict.DIFFERS if is_expected else Verdict.OUTSIDE_TOLERANCE


def judge_parts(
    runs: pd.DataFrame,
    above: float = -math.inf,
    below: float = math.inf,
    timed: bool = False,
    min_seeds: int = MIN_SEEDS,
) -> pd.DataFrame:
    """Test whether each split and column of `runs` lies between `above` and `below`.

    The test uses the 95% t interval of the mean over seeds. If `timed`, it uses the median, which
    is robust to load from other processes.
    """
    values = runs.rename_axis(columns="part").stack()
    values = values[np.isfinite(values)]  # a relative change from an error of 0 is undefined
    by_part = values.groupby(["split", "part"], sort=False)
    parts = by_part.agg(effect="median" if timed else "mean", sd="std", seeds="count")
    parts["half_width"] = np.nan if timed else stats.t.ppf(0.975, parts.seeds - 1) * by_part.sem()
    margin = parts.half_width.fillna(0)
    low, high = parts.effect - margin, parts.effect + margin
    cases = {
        Verdict.NOT_JUDGED: parts.seeds < min_seeds,
        Verdict.HOLDS: (above < low) & (high < below),
        Verdict.DOES_NOT_HOLD: (high <= above) | (below <= low),
    }
    return parts.assign(verdict=np.select(list(cases.values()), list(cases), Verdict.WITHIN_NOISE))


def judge_claim(parts: pd.DataFrame) -> Verdict:
    """Combine the verdicts of `judge_parts` into one."""
    verdicts = set(parts.verdict)
    if Verdict.NOT_JUDGED in verdicts or not verdicts:
        return Verdict.NOT_JUDGED
    if Verdict.HOLDS in verdicts:
        return Verdict.HOLDS if len(verdicts) == 1 else Verdict.HOLDS_IN_PART
    return Verdict.DOES_NOT_HOLD if Verdict.DOES_NOT_HOLD in verdicts else Verdict.WITHIN_NOISE
