"""Reference values: the numbers and claims of the texts, and R's results on the same rows."""

from enum import StrEnum
from functools import cache

import pandas as pd

from rfcore._notebook.paths import DATA_DIRECTORY
from rfcore.study.datasets import Dataset


class RowKind(StrEnum):
    PUBLISHED = "published"  # a number printed in a text
    AGREEMENT = "agreement"  # a result of an R package
    CLAIM = "claim"
    TIMED_CLAIM = "timed claim"


class ToleranceKind(StrEnum):
    ABSOLUTE = "absolute"
    RELATIVE = "relative"
    AT_LEAST = "at least"
    AT_MOST = "at most"


def read_table(name: str) -> pd.DataFrame:
    """Read data/reference/`name`.csv, indexed by its first column."""
    return pd.read_csv(
        DATA_DIRECTORY / "reference" / f"{name}.csv", index_col=0, dtype={"section": str}
    )


def load_claims() -> pd.DataFrame:
    """Return the claims by id. One with no `section` is ours; a `dataset` restricts its scope."""
    return read_table("claims")


@cache
def load_targets() -> pd.DataFrame:
    """Return every number that a full run must match, by id."""
    published = read_table("published").join(read_table("differences"), on="difference")
    published["kind"] = RowKind.PUBLISHED
    agreement = pd.concat(
        [_build_ranger_targets(), read_table("agreement"), _build_randomforest_targets()]
    )
    return pd.concat([published, agreement.assign(kind=RowKind.AGREEMENT)]).rename_axis("id")


def select_targets(data: Dataset, tree_count: int) -> pd.DataFrame:
    """Return the targets that were measured on this split with `tree_count` trees."""
    return _filter_rows(load_targets(), dataset=data.name, split=data.split, trees=tree_count)


def select_ranger_runs(
    data: Dataset, experiment: str, points: pd.Index, **fixed: object
) -> pd.DataFrame:
    """Return ranger's results at those of `points` that it ran, indexed like `points`.

    The levels of `points` are named after the parameters that vary, and `fixed` gives the others.
    """
    runs = _filter_rows(
        _load_ranger_runs(), dataset=data.name, split=data.split, experiment=experiment
    )
    runs = _filter_rows(runs, **fixed).reset_index().set_index(points.names)
    return runs[runs.index.isin(points)].sort_index()


def _filter_rows(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    for column, value in values.items():
        table = table[table[column] == value]
    return table


@cache
def _load_ranger_runs() -> pd.DataFrame:
    """Return ranger's runs under rfcore's parameter names, indexed by an id."""
    runs = read_table("ames_ranger").reset_index()
    runs["scheme"] = runs["replace"].map({True: "with", False: "without"})
    pattern = "ranger_{experiment}_{trees}_{mtry}_{min_node_size}_{scheme}_{sample_fraction}"
    runs.index = pd.Index([pattern.format(**run) for run in runs.to_dict("records")], name="id")
    names = {
        "trees": "n_estimators",
        "mtry": "max_features",
        "replace": "bootstrap",
        "sample_fraction": "max_samples",
        "oob_rmse_mean": "oob_error",
    }
    return runs.rename(columns=names).assign(
        min_samples_split=runs.min_node_size + 1, dataset="ames", split="book"
    )


def _build_ranger_targets() -> pd.DataFrame:
    """Return ranger's repeated runs of 250 trees or more, with tolerance max(1.5%, 2 SD)."""
    runs = _load_ranger_runs().query(
        "experiment != 'grid' and split_rule == 'variance' and n_estimators >= 250"
    )
    description = (
        "OOB RMSE, {n_estimators} trees, mtry {max_features}, node size {min_node_size}, "
        "{max_samples:.0%} {scheme} replacement (ranger)"
    )
    return runs[["dataset", "split"]].assign(
        what=[description.format(**run).replace("_", " ") for run in runs.to_dict("records")],
        trees=runs.n_estimators,
        published=runs.oob_error,
        tolerance=(2 * runs.oob_rmse_sd / runs.oob_error).clip(lower=0.015),
        tolerance_kind=ToleranceKind.RELATIVE,
    )


def _build_randomforest_targets() -> pd.DataFrame:
    """Return randomForest's scaled importances on churn, with a tolerance of 2 SD."""
    runs = read_table("churn_importance_randomforest")
    table = pd.DataFrame(
        {
            "what": "Scaled importance of " + runs.index.str.replace("_", " ") + " (randomForest)",
            "published": runs.scaled_accuracy_drop_mean,
            "tolerance": 2 * runs.scaled_accuracy_drop_sd,
        }
    )
    return table.add_prefix("randomforest_", axis="index").assign(
        dataset="churn", split="book", trees=500, tolerance_kind=ToleranceKind.ABSOLUTE
    )
