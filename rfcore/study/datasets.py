"""The course's two data sets, or a user's table, split into training and test rows."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import root_mean_squared_error, zero_one_loss
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, train_test_split

import rfcore
from rfcore._formatting import format_list
from rfcore._notebook.paths import DATA_DIRECTORY
from rfcore.table_io.options import InputError, ReadOptions, quote
from rfcore.tuning import get_textbook_parameters
lazy from rfcore._dataset import ColumnRoles, load_dataset
lazy from rfcore.table_io import format_notes

TARGETS = {"ames": "Sale_Price", "churn": "churn"}
# A larger table is sampled, so that its course takes no longer than the book's. The limit on
# features is needed because the chapters grow up to 20 trees per feature.
MAX_ROWS, MAX_FEATURES, MAX_CELLS = 5_000, 200, 150_000
ROLE_OPTIONS = ("task", "drop", "keep", "categorical", "numeric")  # fields of ColumnRoles


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """One train/test split of a data set, with the properties that depend on its task."""

    name: str
    split: str
    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series
    is_book: bool = False  # whether it is one of the texts' two data sets
    notes: tuple[str, ...] = ()  # sentences on how a user's file was read and sampled

    def __repr__(self) -> str:
        return f"<{self.name}, {self.split} split: {len(self.X):,} training rows>"

    @property
    def p(self) -> int:
        """The number of predictors."""
        return self.X.shape[1]

    @property
    def is_classification(self) -> bool:
        return not pd.api.types.is_numeric_dtype(self.y)

    @property
    def Forest(self) -> type:
        """The rfcore estimator for this task."""
        if self.is_classification:
            return rfcore.RandomForestClassifier
        return rfcore.RandomForestRegressor

    @property
    def textbook_mtry(self) -> int:
        return get_textbook_parameters(self.is_classification, self.p)["max_features"]

    @property
    def scoring(self) -> str:
        """The `scoring` argument that ranks a search by the error that the texts print."""
        return "error_rate" if self.is_classification else "rmse"

    @property
    def error_name(self) -> str:
        return "error rate" if self.is_classification else "RMSE"

    @property
    def unit(self) -> str:
        """The unit of a prediction."""
        if self.is_classification:
            return "probability"
        return "dollars" if self.is_book else f"units of {str(self.y.name)[:24]}"

    @property
    def error_label(self) -> str:
        """The error's name and unit, for an axis."""
        return f"{self.error_name} ({'fraction of rows' if self.is_classification else self.unit})"

    @property
    def description(self) -> str:
        """Plain text that states the task, the table's size, and the `notes`."""
        kind = f"one of {self.y.nunique()} classes" if self.is_classification else "a number"
        summary = (
            f"The experiments use the table {quote(self.name)}: {len(self.X):,} training rows and "
            f"{len(self.X_test):,} test rows. The target is {quote(self.y.name)}, {kind}, and the "
            f"number of features is p = {self.p}."
        )
        return " ".join([summary, *self.notes])

    @property
    def baseline_error(self) -> float:
        """The training error of `fit_baseline`, which a forest's OOB error should be below."""
        metric = zero_one_loss if self.is_classification else root_mean_squared_error
        return metric(self.y, self.fit_baseline().predict(self.X))

    def fit_baseline(self) -> DummyClassifier | DummyRegressor:
        """Fit a model that ignores `X`, and predicts the mean or the most frequent class."""
        model = DummyClassifier() if self.is_classification else DummyRegressor()
        return model.fit(self.X, self.y)

    def compute_test_error(self, predicted: ArrayLike) -> float:
        """Return the error of `predicted` on the test rows, in the same unit as OOB error."""
        metric = zero_one_loss if self.is_classification else root_mean_squared_error
        return metric(self.y_test, predicted)


class UserTable(NamedTuple):
    """A user's file, on which the course runs in place of the texts' data sets."""

    path: Path
    target: str
    options: Mapping[str, Any] = frozendict()

    @property
    def parameters(self) -> dict[str, object]:
        """The values for a chapter's parameters cell. A kernel has another working directory."""
        return {
            "dataset": str(self.path.parent.resolve() / self.path.name),
            "target": self.target,
            "options": dict(self.options),
            "split": "random",
        }

    def load(self) -> Dataset:
        return load(str(self.path), "random", self.target, self.options)


def load(
    name: str = "ames",
    split: str | int = "book",
    target: str | None = None,
    options: Mapping[str, Any] = frozendict(),
) -> Dataset:
    """Load a data set with one of its authors' splits, or a random split with that seed.

    Parameters
    ----------
    name : {"ames", "churn"} or path
        House prices, customer churn, or with `target` any file that `rfcore report` reads.
    split : "book", "companion" or int
        The rows of the printed text; those of the Ames authors' later notebook; or a fresh split,
        stratified on the target, with as many training rows as the book's. A file has no split
        of its own, so "book" and "random" both give it a fixed random one, with 30% test rows.
    target : str, optional
        The column of the file to predict.
    options : dict, optional
        The options of `rfcore report` for reading the file, such as `{"drop": ["notes"]}`.

    Returns
    -------
    Dataset
        With the training rows as `X` and `y`, and the others as `X_test` and `y_test`.
    """
    if target is not None:
        return _load_file(Path(name).expanduser(), split, str(target), options)
    labels = _read_split_labels(name)
    table = pd.read_csv(DATA_DIRECTORY / f"{name}.csv", keep_default_na=False)  # "None" is a level
    X = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    X, y = X.drop(columns=TARGETS[name]), table[TARGETS[name]]

    if _is_seed(split):
        train_size = labels["book"].eq("train").sum()
        train_indices, _ = train_test_split(
            y.index, train_size=train_size, stratify=_compute_strata(y), random_state=split
        )
        is_train, split = y.index.isin(train_indices), f"fresh {split}"
    elif split in labels:
        is_train = labels[split].eq("train").to_numpy()
    else:
        raise InputError(f"split must be a seed or in {list(labels)} for {name}; got {split!r}.")
    parts = X[is_train], y[is_train], X[~is_train], y[~is_train]
    return Dataset(name, str(split), *parts, is_book=True)


def load_splits(
    name: str = "ames",
    first: str | int = "book",
    target: str | None = None,
    options: Mapping[str, Any] = frozendict(),
) -> list[Dataset]:
    """Load the split `first`, followed by the authors' other splits of that data set."""
    data = load(name, first, target, options)
    other_splits = _read_split_labels(name) if data.is_book else []
    return [data, *(load(name, split) for split in other_splits if split != first)]


def folds(data: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return five folds: caret's for churn's book split, and otherwise stratified ones."""
    if not data.is_book:
        return list(PredefinedSplit(_rank_by_target(data.y, seed=0) % 5).split())
    if (data.name, data.split) == ("churn", "book"):
        fold_numbers = pd.read_csv(DATA_DIRECTORY / "churn_rows.csv")["fold"].dropna()
        return list(PredefinedSplit(fold_numbers).split())
    return list(
        StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, _compute_strata(data.y))
    )


def _load_file(path: Path, split: str | int, target: str, options: Mapping[str, Any]) -> Dataset:
    if not _is_seed(split) and split not in ("book", "random"):
        raise InputError(f"split must be a seed or 'random' for a file; got {split!r}.")
    read_names = [field.name for field in fields(ReadOptions)]
    if not isinstance(options, Mapping) or set(options) - {*ROLE_OPTIONS, *read_names}:
        names = ", ".join([*ROLE_OPTIONS, *read_names])
        raise InputError(f"options must be a dict with keys in {names}; got {options!r}.")
    table = load_dataset(
        path,
        ColumnRoles(target=target, **{k: v for k, v in options.items() if k in ROLE_OPTIONS}),
        ReadOptions(**{k: v for k, v in options.items() if k in read_names}),
    )
    notes = format_notes([note for note in table.notes if note.column not in table.dropped], 1)
    if unlabelled_count := len(table.cells.text) - len(table.y):
        notes.append(f"Rows left out because their target is missing: {unlabelled_count:,}.")
    if incomplete_names := [quote(name) for name in table.X if table.X[name].hasnans]:
        notes.append(f"Missing values are kept, in {format_list(incomplete_names, 5)}.")
    if table.dropped:
        reasons = [f"{quote(name)} ({reason})" for name, reason in table.dropped.items()]
        notes.append(f"Not used as features: {format_list(reasons, 10)}.")

    X = table.X
    if X.shape[1] > MAX_FEATURES:
        notes.append(f"To bound run time, {MAX_FEATURES} of {X.shape[1]:,} features were sampled.")
        X = X.sample(MAX_FEATURES, axis="columns", random_state=0)
    if len(X) > (row_count := min(MAX_ROWS, MAX_CELLS // X.shape[1])):
        notes.append(f"To bound run time, {row_count:,} of {len(X):,} rows were sampled at random.")
        X = X.sample(row_count, random_state=0).sort_index()
    y = table.y[X.index]

    seed, split_name = (split, f"fresh {split}") if _is_seed(split) else (0, "random")
    is_test = np.isin(_rank_by_target(y, seed) % 10, [2, 5, 8])
    if y[~is_test].nunique() < 2:
        raise InputError(f"{quote(target)} has only one value in the sampled training rows.")
    parts = X[~is_test], y[~is_test], X[is_test], y[is_test]
    return Dataset(path.name, split_name, *parts, notes=tuple(notes))


def _rank_by_target(y: pd.Series, seed: int) -> np.ndarray:
    """Return ranks that are random within a stratum, so every k-th is a stratified sample.

    Unlike scikit-learn's splitters, this accepts a class with a single row.
    """
    strata = y if y.nunique() <= 5 else _compute_strata(y)
    order = strata.reset_index(drop=True).sample(frac=1, random_state=seed)
    return np.argsort(order.sort_values(kind="stable").index)


def _is_seed(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and 0 <= value < 2**32


def _read_split_labels(name: str) -> pd.DataFrame:
    """Return a column of "train" and "test" for each of the authors' splits."""
    if name == "ames":
        return pd.read_csv(DATA_DIRECTORY / "ames_splits.csv", index_col="row")
    if name == "churn":
        return pd.read_csv(DATA_DIRECTORY / "churn_rows.csv")["part"].to_frame("book")
    raise InputError(
        f"dataset must be in {list(TARGETS)}, or a file's path together with target; got {name!r}."
    )


def _compute_strata(y: pd.Series) -> pd.Series:
    is_number = pd.api.types.is_numeric_dtype(y)
    return pd.qcut(y, 5, labels=False, duplicates="drop") if is_number else y
