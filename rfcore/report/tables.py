"""A report's results as DataFrames, for the page and for the output files."""

import numpy as np
import pandas as pd
from sklearn import metrics

from rfcore.plotting import format_value
from rfcore.report.analysis import Report
from rfcore.report.metrics import compute_loss
from rfcore.report.privacy import get_display_labels
from rfcore.report.splits import SplitKind
from rfcore.report.training import add_predictions


def build_tables(report: Report) -> dict[str, pd.DataFrame]:
    ranking, curve = report.conclusions.ranking, report.final_model.forest.oob_curve_
    return {
        "columns": build_column_table(report),
        "rows": build_row_table(report),
        "test_rows": report.test_rows,
        "scores": build_score_table(report),
        "classes": build_class_table(report),
        "examples": report.examples,
        "importance": ranking.explode("feature").set_index("feature"),
        "dependence": build_dependence_table(report),
        "sweeps": report.sweeps,
        "convergence": pd.DataFrame({"trees": range(1, len(curve) + 1), "oob_error": curve}),
    }


def build_column_table(report: Report) -> pd.DataFrame:
    dataset, rows = report.dataset, []
    for name, text in dataset.cells.text.items():
        kind, use, values = "not parsed", "feature", text.replace("", None)
        if name == dataset.roles.target:
            kind, use, values = "class" if report.problem.classes else "number", "target", dataset.y
        elif parsed := dataset.table.types.get(name):
            convention = {"point": "", "comma": "decimal comma"}.get(str(parsed.convention))
            details = parsed.unit, parsed.convention if convention is None else convention
            kind = ", ".join(filter(None, [parsed.kind, *details, "ordered" * parsed.ordered]))
            values = dataset.table.frame[name]
        use = f"left out: {dataset.dropped[name]}" if name in dataset.dropped else use
        rows.append([name, kind, values.nunique(), values.isna().sum(), use])
    return pd.DataFrame(rows, columns=["column", "type", "values", "gaps", "use"])


def build_row_table(report: Report) -> pd.DataFrame:
    """Predict each row by those of the saved forest's trees that did not train on it."""
    problem, model = report.problem, report.final_model
    outputs = problem.predict_oob(model.forest, model.rows)
    if len(older_rows := problem.y.index.difference(model.rows)):
        outputs = pd.concat([problem.predict(model.forest, older_rows), outputs])
    uses = pd.Series("no target", report.dataset.cells.text.index, name="use")
    uses[report.dataset.untimed_rows] = "no time"
    uses[problem.y.index], uses[report.test_rows.index] = "training", "test"
    parts = [problem.y.rename("actual"), add_predictions(outputs, model.rule)]
    return uses.to_frame().join(parts).rename_axis("row")


def build_score_table(report: Report) -> pd.DataFrame:
    problem, main, table = report.problem, report.conclusions.main, {}
    columns = [f"probability_{label}" for label in problem.classes] or ["prediction"]
    prefixes = {"baseline": "baseline_", "textbook forest": "textbook_", "tuned forest": ""}
    for model, prefix in prefixes.items():
        y, predictions = main.y, report.test_rows[f"{prefix}prediction"]
        outputs = report.test_rows[[prefix + name for name in columns]]
        outputs = outputs.set_axis(main.outputs.columns, axis="columns")
        score = main.baseline_score if model == "baseline" else problem.score(outputs)
        low, high = (np.nan, np.nan) if prefix else main.score[1:]
        scores = table[model] = {problem.metric.value: score, "low": low, "high": high}
        if problem.classes:
            scores["error rate"] = metrics.zero_one_loss(y, predictions)
            scores["balanced accuracy"] = y.eq(predictions).groupby(y).mean().mean()
            scores["Brier score"] = compute_loss(y, outputs)
        else:
            scores["RMSE"] = metrics.root_mean_squared_error(y, predictions)
            scores["MAE"] = metrics.mean_absolute_error(y, predictions)
            scores["R²"] = metrics.r2_score(y, predictions)
    return pd.DataFrame(table).T.rename_axis("model")


def build_class_table(report: Report) -> pd.DataFrame:
    main, rows = report.conclusions.main, []
    for label in report.problem.classes:
        actual, predicted = main.y == label, report.test_rows["prediction"] == label
        auc = metrics.roc_auc_score(actual, main.outputs[label]) if actual.nunique() > 1 else np.nan
        rows.append([label, actual.sum(), actual[predicted].mean(), predicted[actual].mean(), auc])
    return pd.DataFrame(rows, columns=["class", "rows", "precision", "recall", "AUC"])


def build_dependence_table(report: Report) -> pd.DataFrame:
    rows = []
    for name, curve in report.curves.items():
        labels = get_display_labels(report.dataset, name)
        for (value, output), mean in curve.stack().items():
            rows.append([name, labels.get(value) or format_value(value, 15), output, mean])
    return pd.DataFrame(rows, columns=["feature", "value", "output", "mean"])


def build_summary(report: Report) -> dict[str, object]:
    """Return the conclusions, for summary.json."""
    conclusions, ranking = report.conclusions, report.conclusions.ranking
    main, strictest, reduced = conclusions.main, conclusions.strictest, conclusions.without_dominant
    split = strictest.problem.split
    return {
        "target": report.dataset.roles.target,
        "task": report.dataset.task,
        "metric": report.problem.metric,
        "score": main.score.value,
        "score_interval": list(main.score[1:]),
        "baseline_score": main.baseline_score,
        "verdict": main.verdict,
        "group": split.column if split.kind is SplitKind.GROUPS else None,
        "time": split.column if split.kind is SplitKind.TIME else None,
        "score_new_groups": None if split.kind is SplitKind.ROWS else strictest.score.value,
        "verdict_new_groups": None if split.kind is SplitKind.ROWS else strictest.verdict,
        "dominant_features": conclusions.dominant_features,
        "score_without_dominant": reduced and reduced.score.value,
        "important_features": list(ranking.query("important")["feature"].explode()),
        "certain_features": list(ranking.query("certain")["feature"].explode()),
        "positive": report.problem.positive,
        "threshold": report.final_model.rule.threshold,
    }
