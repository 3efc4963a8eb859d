"""The results that the summary states."""

from dataclasses import dataclass, replace

import pandas as pd

from rfcore._dataset import Dataset
from rfcore.report.dependence import MIN_FALL, find_dependent_splits
from rfcore.report.evaluation import Evaluation, evaluate
from rfcore.report.features import find_dominant_features, rank_features
from rfcore.report.problem import Problem
from rfcore.report.splits import SplitKind

MAX_DOMINANT_FEATURES, MAX_SAMPLING_ERROR = 20, 0.4


@dataclass(frozen=True)
class Conclusions:
    main: Evaluation  # of the saved model, on the split that the options define
    independent: Evaluation | None  # on new groups or later rows, if dependence was detected
    dominant_features: list[str]
    without_dominant: Evaluation | None  # on the split of `strictest`
    ranking: pd.DataFrame  # for `strictest`; see rank_features

    @property
    def strictest(self) -> Evaluation:
        return self.independent or self.main


def draw_conclusions(problem: Problem, dataset: Dataset) -> Conclusions:
    main = strictest = evaluate(problem)
    is_in_doubt = problem.split.kind is SplitKind.ROWS and main.beats_baseline
    for split in find_dependent_splits(main, dataset) if is_in_doubt else []:
        candidate = evaluate(replace(problem.drop_features([split.column]), split=split))
        strictest = candidate if _has_lower_score(candidate, strictest) else strictest
    independent, reduced = None if strictest is main else strictest, strictest
    dominant: list[str] = []
    while len(dominant) < MAX_DOMINANT_FEATURES and (names := find_dominant_features(reduced)):
        dominant += names  # then search again, since a leak can hide its copies from the forest
        reduced = evaluate(strictest.problem.drop_features(dominant))
    ranking = rank_features(strictest)
    return Conclusions(main, independent, dominant, reduced if dominant else None, ranking)


def _has_lower_score(candidate: Evaluation, reference: Evaluation) -> bool:
    """One test period has a large sampling error, which its fall must exceed, within limits."""
    before, after, scale = reference.score, candidate.score, 1 - reference.problem.metric.chance
    error = before.value - before.low + after.high - after.value
    min_fall = max(MIN_FALL * scale, min(MAX_SAMPLING_ERROR * scale, error))
    return before.value - after.value > min_fall * (candidate.problem.split.kind is SplitKind.TIME)
