"""Save a report's model with its column types, and score new files with any saved forest."""

import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import rfcore
from rfcore import table_io
from rfcore._dataset import Dataset, DropReason
from rfcore.forest import Forest, apply_decision_rule, get_model
from rfcore.inspection import encode_features
from rfcore.report.privacy import RARE_LEVEL, list_pooled_features
from rfcore.report.problem import Problem
from rfcore.report.training import Model, predict_interval
from rfcore.table_io import Cells, ColumnType, InputError, Layout, ReadOptions, Table, format_notes
from rfcore.table_io.column import Kind
from rfcore.table_io.table import match_columns

KINDS = {"number": Kind.NUMBER, "date": Kind.DATE, "duration": Kind.TIME}


def save_model(model: Model, problem: Problem, dataset: Dataset, path: Path) -> None:
    types = {name: dataset.table.types[name] for name in problem.X}
    for name in (pooled_features := list_pooled_features(problem.X)):
        levels = problem.X[name].cat.categories.drop(RARE_LEVEL)
        types[name] = replace(types[name], levels=list(levels))
    identifier_reasons = DropReason.ROW_IDENTIFIER, DropReason.GROUP
    notes = {
        "target": dataset.roles.target,
        "columns": {name: asdict(column_type) for name, column_type in types.items()},
        "identifiers": [n for n, reason in dataset.dropped.items() if reason in identifier_reasons],
        "layout": {k: v for k, v in asdict(dataset.cells.layout).items() if k != "names"},
        "pooled": pooled_features,
        "positive": problem.positive,
        "threshold": model.rule.threshold,
        "widening": model.rule.interval_margin,
        "row_digests": sorted(_hash_rows(model.forest, problem.X.loc[model.rows]).tolist()),
    }
    levels = model.forest.categories_
    pools = {n: RARE_LEVEL for n in pooled_features if RARE_LEVEL in levels[n]}
    rfcore.save(apply_decision_rule(model.forest, model.rule, pools), path, notes=notes)


def load_model(path: str | Path) -> Forest:
    try:
        return rfcore.load(path)
    except ValueError as error:
        raise InputError(str(error)) from error


def predict(
    forest: Forest, path: str | Path, options: ReadOptions | None = None, explain: int = 0
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each row of the file, with its top `explain` reasons; and notes."""
    if explain < 0:
        raise InputError(f"--explain must be at least 0; got {explain}.")
    saved, model, positive = _get_report_notes(forest), get_model(forest), None
    cells, table = read_new_rows(forest, Path(path), options or ReadOptions())
    X, notes = table.frame, format_notes(cells.notes + table.notes)
    for name in X.columns[list(model.schema.pooled_levels)]:
        if count := (X[name].notna() & ~X[name].isin(table.types[name].levels)).sum():
            notes.append(f"Column {name!r}: {count:,} row(s) have a rare or new level.")
    if (rule := model.decision_rule).positive_index is not None:
        positive = model.classes.tolist()[rule.positive_index]
        notes.append(f"A row is {positive!r} from a probability of {rule.threshold:g} up.")

    results = pd.DataFrame({"prediction": forest.predict(X)}, X.index)
    with warnings.catch_warnings(action="ignore"):  # `predict` has warned of unseen levels
        if len(model.classes):
            probabilities = pd.DataFrame(forest.predict_proba(X), X.index, model.classes)
            results = results.join(probabilities.add_prefix("probability_"))
        else:
            results = results.join(predict_interval(forest, X))
        if explain:
            results = results.join(explain_rows(forest, X, results.prediction, positive, explain))
        if count := _count_training_rows(_hash_rows(forest, X), saved.get("row_digests", [])):
            notes.append(
                f"{count:,} of these {len(X):,} rows are training rows, so their predictions are "
                "optimistic. rows.csv, beside the model, has their out-of-bag predictions."
            )
    names = {n: cells.find_column(n) for n in saved.get("identifiers", []) if n not in results}
    identifiers = {name: cells.text[column] for name, column in names.items() if column}
    results["row_in_file" if "row" in identifiers else "row"] = X.index
    return pd.DataFrame(identifiers, index=X.index).join(results), notes


def explain_rows(
    forest: Forest, X: pd.DataFrame, predictions: pd.Series, positive: str | None, count: int
) -> pd.DataFrame:
    """Return each row's largest Shapley values, for the positive or else the predicted class."""
    is_by_class = positive is None and hasattr(forest, "classes_")
    batches = X.groupby(predictions) if is_by_class else [(positive, X)]
    parts = [rfcore.shap_values(forest, rows, label) for label, rows in batches]
    values = pd.concat(parts).loc[X.index].to_numpy()
    order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
    reasons = pd.DataFrame(index=X.index)
    for rank, indices in enumerate(order.T, 1):
        reasons[f"reason_{rank}"] = X.columns[indices]
        reasons[f"effect_{rank}"] = values[np.arange(len(X)), indices]
    return reasons


def _get_report_notes(forest: Forest) -> dict[str, Any]:
    """Return the notes that a report saved; nothing for a user's own notes."""
    notes = getattr(forest, "notes_", None)
    if isinstance(notes, dict) and {"target", "columns", "identifiers"} <= notes.keys():
        return notes if list(notes["columns"]) == list(forest.feature_kinds_) else {}
    return {}


def read_new_rows(forest: Forest, path: Path, options: ReadOptions) -> tuple[Cells, Table]:
    saved, schema = _get_report_notes(forest), get_model(forest).schema
    layout = Layout(list(map(str, schema.names)), **saved.get("layout", {}))
    header = table_io.read_header(path, options, layout)
    if not schema.named:  # fitted on an array, so columns are matched by position
        if len(names := list(header.text)) != len(schema.names):
            raise InputError(
                f"The model has no column names, so it needs exactly {len(schema.names)} columns,"
                f" in the training order; got {len(names)}."
            )
    else:
        names = list(match_columns(header, layout.names).values())
    cells = table_io.read_cells(path, options, layout)
    if saved:
        types = {name: ColumnType.from_saved(each) for name, each in saved["columns"].items()}
        return cells, table_io.apply_types(cells, types)
    return cells, _apply_forest_types(forest, cells, names)


def _apply_forest_types(forest: Forest, cells: Cells, names: list[str]) -> Table:
    schema, types = get_model(forest).schema, {}
    for j, (name, kind) in enumerate(zip(names, schema.kinds, strict=True)):
        levels = list(map(str, schema.levels.get(j, [])))
        default_type = ColumnType(KINDS.get(kind, Kind.CATEGORY), levels=levels)
        column_type = schema.text_types.get(j, default_type)
        types[name] = replace(column_type, has_time_zone=schema.has_time_zone.get(j))
    table, columns = table_io.apply_types(cells, types), {}
    for j, (_, column) in enumerate(table.frame.items()):
        if j in schema.levels:
            column = column.cat.rename_categories({str(level): level for level in schema.levels[j]})
        elif schema.kinds[j] == "duration":
            column = pd.to_timedelta(column, unit="h").dt.round("us")
        elif schema.has_time_zone.get(j):
            column = column.dt.tz_localize("UTC")
        columns[schema.names[j]] = column
    return replace(table, frame=pd.DataFrame(columns))


def _hash_rows(forest: Forest, X: pd.DataFrame) -> pd.Series:
    """Return a 40-bit digest of each row."""
    encoded = pd.DataFrame(encode_features(forest, X) + 0.0).fillna(np.pi)
    return pd.util.hash_pandas_object(encoded, index=False) // 2**24


def _count_training_rows(digests: pd.Series, training_digests: list[int]) -> int:
    """Return 0 if new rows match training rows no more often than those match each other."""
    count = digests.isin(training_digests).sum()
    match_rate = pd.Series(training_digests).duplicated(keep=False).mean()
    is_same_file = count == len(digests) == len(training_digests)
    is_significant = stats.binom.sf(count - 1, len(digests), match_rate) < 0.01
    return count if is_same_file or is_significant else 0
