"""Rank the features, and find those that carry the model or that nearly determine the target."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.preprocessing import OneHotEncoder

import rfcore
from rfcore.report.evaluation import Evaluation
from rfcore.report.metrics import Metric, adjust_p_values
from rfcore.report.problem import Problem
from rfcore.report.splits import bin_values
from rfcore.report.training import Validation, validate

MIN_RETAINED_LEAD, MAX_SAMPLE_ROWS = 0.9, 2_000
MIN_ASSOCIATION, MAX_CLUSTERED_FEATURES, MAX_BINS = 0.75, 150, 16
MIN_DOMINANT_SKILL, MIN_DOMINANT_AUC, DOMINANT_CANDIDATE_COUNT = 0.9, 0.98, 8


def rank_features(evaluation: Evaluation) -> pd.DataFrame:
    """Return a row for each cluster of correlated features, the most important first.

    `feature` lists its members, and the index is the strongest. `retained_lead` is the fraction of
    the lead over the baseline that a refit on the clusters so far keeps. Test rows are used too,
    which makes no score optimistic, since the ranking changes no model.
    """

    def run_probe(problem: Problem) -> Validation:
        history_fraction = evaluation.models[0].history_fraction
        return validate(problem, rows, problem.budget.probe_tree_count, history_fraction)

    def compute_lead(validation: Validation) -> float:
        outputs = validation.outputs
        if problem.classes:  # out of bag, a large set of equal rows is ranked against its labels
            X = problem.X.loc[outputs.index, validation.forest.feature_names_in_]
            ties = outputs.groupby(pd.util.hash_pandas_object(X, index=False))
            outputs = outputs.mask(ties.transform("count") > len(X) / 20, ties.transform("mean"))
        return problem.score(outputs) - evaluation.baseline_score

    problem, rows = _prepare_probe(evaluation.problem)
    validation = run_probe(problem)
    ranking, full_lead = _measure_importance(problem, validation), compute_lead(validation)
    is_certain = ranking["p_holm"].lt(0.05) & evaluation.beats_baseline
    # The first refit to pass is often a lucky one, so the importances must agree with it.
    evidence, leads, count = ranking["importance"] * is_certain, np.full(len(ranking), np.nan), 0
    while evaluation.beats_baseline and count < len(ranking):
        count = min(count + 1 + count // 4, len(ranking)) if full_lead > 0 else len(ranking)
        omitted = ranking["feature"][count:].explode()
        lead = compute_lead(run_probe(problem.drop_features(omitted))) if len(omitted) else None
        leads[count - 1] = 1 if lead is None else lead / full_lead
        if leads[count - 1] >= MIN_RETAINED_LEAD and evidence[count:].sum() <= evidence.sum() / 5:
            break
    ranking = ranking.assign(rank=range(1, len(ranking) + 1), retained_lead=leads)
    return ranking.assign(important=ranking["rank"] <= count, certain=is_certain)


def find_dominant_features(evaluation: Evaluation) -> list[str]:
    """Return the features that alone nearly determine the target."""
    problem = evaluation.problem
    rows = problem.sample_rows(problem.y.index, MAX_SAMPLE_ROWS)
    if not problem.classes:  # so that a few extreme values neither hide nor fake a match
        problem = replace(problem, y=problem.y.rank(), metric=Metric.R_SQUARED)

    def is_dominant(name: str) -> bool:
        alone = replace(problem, X=problem.X[[name]])
        outputs = alone.predict_oob(alone.fit_forest(rows, 30, **alone.textbook_parameters), rows)
        y, column = problem.y[outputs.index], problem.X.loc[outputs.index, name]
        if problem.classes:
            error_count = y.ne(outputs.idxmax(axis="columns")).sum()
            max_error_count = (1 - MIN_DOMINANT_SKILL) * (len(y) - y.value_counts().max())
            return error_count < max_error_count or problem.score(outputs) >= MIN_DOMINANT_AUC
        # On few rows a forest can't follow even an exact copy closely, but its ranks do.
        is_numeric = column.dtype == float and column.notna().all() and np.ptp(column) > 0
        rank_r_squared = column.corr(y, "spearman") ** 2 if is_numeric else 0
        return max(problem.score(outputs), rank_r_squared) >= MIN_DOMINANT_SKILL

    candidates = _sort_by_strength(problem)[:DOMINANT_CANDIDATE_COUNT]
    return list(filter(is_dominant, candidates)) if evaluation.beats_baseline else []


def cluster_features(X: pd.DataFrame) -> list[list[str]]:
    """Cluster by average linkage, on the larger of |Spearman's rho| and Tschuprow's T."""
    if X.shape[1] < 2:
        return [list(X)]
    ranks = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).rank(na_option="top")
    is_nominal = np.array([c.dtype == "category" and not c.cat.ordered for _, c in X.items()])
    encoder = OneHotEncoder(max_categories=MAX_BINS)
    indicators = encoder.fit_transform(X.apply(bin_values, count=MAX_BINS))
    bin_counts = np.minimum(list(map(len, encoder.categories_)), MAX_BINS)
    offsets = np.cumsum(bin_counts) - bin_counts
    counts = (indicators.T @ indicators).toarray()
    cells = counts**2 / np.outer(counts.diagonal(), counts.diagonal())
    phi_squared = np.add.reduceat(np.add.reduceat(cells, offsets, 0), offsets, 1) - 1
    dof = np.outer(bin_counts - 1, bin_counts - 1).clip(1)
    tschuprow = np.sqrt((phi_squared - dof / len(X)).clip(0) / np.sqrt(dof))  # bias-corrected
    spearman = ranks.corr().abs().fillna(0).to_numpy() * np.outer(~is_nominal, ~is_nominal)
    distances = squareform((1 - np.maximum(spearman, tschuprow)).clip(0), checks=False)
    labels = hierarchy.fcluster(hierarchy.average(distances), 1 - MIN_ASSOCIATION, "distance")
    return [list(X.columns[labels == label]) for label in pd.unique(labels)]


def _sort_by_strength(problem: Problem) -> list[str]:
    X = problem.X
    return sorted(X, key=lambda name: -problem.explain_variance(bin_values(X[name], MAX_BINS)))


def _prepare_probe(problem: Problem) -> tuple[Problem, pd.Index]:
    """Adapt the target to `feature_importance`, which scores by squared error or unweighted AUC."""
    y = problem.y
    if problem.metric is Metric.RANK_CORRELATION:
        problem = replace(problem, y=y.rank(pct=True))
    elif problem.classes:  # omit the smallest classes, up to 2% of the rows
        fractions = y.value_counts(normalize=True)
        class_count = max(2, np.sum(fractions.cumsum() < 0.98) + 1)
        y = y[y.isin(fractions.index[:class_count])]
    return problem, problem.sample_rows(y.index, problem.budget.probe_row_count)


def _measure_importance(problem: Problem, validation: Validation) -> pd.DataFrame:
    forest, y = validation.forest, problem.y[validation.rows]
    names = _sort_by_strength(problem)
    sample = problem.X.loc[problem.sample_rows(problem.y.index, MAX_SAMPLE_ROWS)]
    clusters = cluster_features(sample[names[:MAX_CLUSTERED_FEATURES]])
    clusters += [[name] for name in names[MAX_CLUSTERED_FEATURES:]]
    members = pd.Series({names[0]: names for names in clusters})
    y = y[y.isin(forest.classes_)] if problem.classes else y
    table = pd.DataFrame({"importance": 0.0, "std_error": np.nan, "p_value": 1.0}, members.index)
    if y.nunique() > 1:
        X, is_held_out = problem.X.loc[y.index], not validation.is_oob
        blocks = problem.split.get_blocks(y.index) if is_held_out else None
        table = rfcore.feature_importance(
            forest, X, y, together=dict(members), held_out=is_held_out, groups=blocks
        ).rename_axis(None)
        table[["importance", "std_error"]] /= 1 if problem.classes else y.var(ddof=0)
    table = table.assign(p_holm=adjust_p_values(table["p_value"]), feature=members)
    # Permuting among the latest rows hides a column that tracks the level, so strength ranks it.
    keys = table["importance"].where(table["p_holm"].lt(0.05) | validation.is_oob)
    return table.loc[keys.sort_values(ascending=False, kind="stable").index]
