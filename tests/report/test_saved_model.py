"""A saved model gives one answer: to `rfcore.load`, to `rfcore predict`, and as ONNX."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import planted
import pytest
from onnx.reference import ReferenceEvaluator

import rfcore
from rfcore.cli import main
from rfcore.report import model
from rfcore.report.privacy import RARE_LEVEL

FIXTURES = Path(__file__).parents[1] / "fixtures"


def save_report_model(report, directory):
    model.save_model(report.final_model, report.problem, report.dataset, directory / "model.rfcore")
    return directory / "model.rfcore"


def run_predict(model_path, table, directory, *options):
    table.to_csv(directory / "new.csv", index=False)
    arguments = model_path, directory / "new.csv", "--out", directory / "out.csv", *options
    assert main(["predict", *map(str, arguments)]) == 0
    return pd.read_csv(directory / "out.csv")


def run_export(model_path, X, directory):
    assert main(["export", str(model_path), "--out", str(directory / "model.onnx")]) == 0
    levels = rfcore.load(model_path).categories_
    evaluator = ReferenceEvaluator(str(directory / "model.onnx"))
    inputs = {
        name: X[name].astype(str).to_numpy(object, na_value="")
        if name in levels
        else X[name].to_numpy(float)
        for name in evaluator.input_names
    }
    return evaluator.run(["prediction"], inputs)[0]


def assert_matches_command(forest, X, expected):
    if hasattr(forest, "classes_"):
        assert forest.predict(X).tolist() == expected["prediction"].tolist()
        actual, expected = forest.predict_proba(X), expected.filter(like="probability_")
    else:
        actual = np.c_[forest.predict(X), forest.predict_quantiles(X, [0.05, 0.95])]
        expected = expected[["prediction", "lower_90", "upper_90"]]
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["report-version-3-threshold", "report-version-3-margin"])
def test_load_version_3_report_model_gives_the_answers_of_its_release(name, tmp_path):
    """The notes hold rows with rare and unseen levels, and 0.1.0's `rfcore predict` of them."""
    forest = rfcore.load(path := FIXTURES / f"{name}.rfcore")
    X, expected = (pd.DataFrame(forest.notes_[key]) for key in ("rows", "answers"))
    rfcore.save(forest, tmp_path / "copy.rfcore", notes={})
    for loaded in forest, rfcore.load(tmp_path / "copy.rfcore"):
        assert_matches_command(loaded, X, expected)
    pd.testing.assert_frame_equal(run_predict(path, X, tmp_path), expected, rtol=1e-9)
    assert run_export(path, X, tmp_path).tolist() == pytest.approx(expected["prediction"].tolist())


def test_load_report_model_applies_threshold_and_pooled_levels(analyze, rng, tmp_path):
    table = pd.DataFrame({"debt": rng.random(600).round(3), "shop": rng.integers(1, 5, 600)})
    table.loc[:59, "shop"] = np.arange(100, 160)
    risk = 0.4 * table["debt"] + 0.5 * (table["shop"] >= 100)
    table["late"] = np.where(rng.random(600) < risk, "yes", "no")
    report = analyze(table, target="late", categorical=["shop"], threshold=0.3)
    path = save_report_model(report, tmp_path)
    forest, X = rfcore.load(path), table[50:150].replace({"shop": {155: 999}})

    probability = report.final_model.forest.predict_proba(report.problem.X.iloc[50:150])[:, 1]
    assert np.any((probability >= 0.3) & (probability < 0.5))
    assert RARE_LEVEL in forest.categories_["shop"]
    expected = np.where(probability >= 0.3, "yes", "no").tolist()
    assert forest.predict(X).tolist() == run_export(path, X, tmp_path).tolist() == expected
    assert_matches_command(forest, X, run_predict(path, X, tmp_path))
    assert rfcore.summary(forest).loc["Decision threshold"].item() == "0.3 for yes"
    assert "Decision threshold" not in rfcore.summary(forest.fit(X[["debt"]], X["late"])).index


def test_load_report_model_applies_interval_margin(analyze, rng, tmp_path):
    table = pd.DataFrame({"day": np.arange(400) // 2, "size": rng.random(400).round(3)})
    table["price"] = table["size"] + table["day"] / 20 + rng.normal(0, 0.1, 400)
    report = analyze(table, target="price", time="day")
    path = save_report_model(report, tmp_path)
    forest, levels = rfcore.load(path), [0.01, 0.05, 0.275, 0.5, 0.95]
    margins = forest.predict_quantiles(table, levels)
    margins -= report.final_model.forest.predict_quantiles(table, levels)
    margin = report.final_model.rule.interval_margin
    assert margin > 0
    np.testing.assert_allclose(margins / margin, [[-1, -1, -0.5, 0, 1]] * 400, atol=1e-9)
    assert_matches_command(forest, table, run_predict(path, table, tmp_path))


def test_predict_notes_training_rows_but_not_chance_matches(analyze, tmp_path):
    old, new = (planted.make_survey(np.random.default_rng(seed)).table for seed in (1, 2))
    forest = model.load_model(save_report_model(analyze(old), tmp_path))
    new.to_csv(tmp_path / "new.csv", index=False)
    assert len(old.merge(new, on=list(old.columns.drop("y")))) > 0
    *other_notes, warning = model.predict(forest, tmp_path / "table.csv")[1]
    assert warning.startswith("2,000 of these 2,000 rows are training rows")
    assert model.predict(forest, tmp_path / "new.csv")[1] == other_notes


@pytest.mark.parametrize("estimator", [rfcore.RandomForestRegressor, rfcore.RandomForestClassifier])
def test_predict_command_takes_any_saved_forest(mixed, rng, estimator, tmp_path):
    X, y, _ = mixed
    seconds = rng.integers(0, 10**6, len(X))
    X = X.assign(
        fee=[f"${second:,}" for second in seconds],
        flag=seconds % 2 == 0,
        rate=pd.Categorical(rng.choice([1.0, 2.5, np.nan], len(X))),
        grade=pd.cut(rng.random(len(X)), 3),
        day=pd.to_datetime(1000 * seconds, unit="s"),
        sent=pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Asia/Tokyo"),
        wait=pd.to_timedelta(seconds, unit="s"),
        opens=[datetime.time(second % 24, second % 60) for second in seconds],
    ).rename(columns={"noise": 7})
    forest = estimator(10, max_features=1, random_state=0).fit(X, (y / 3).round().astype(int))
    assert forest.feature_importances_.all()
    notes = {"columns": ["mine"], "positive": 1, "threshold": 0.01, "widening": 5}
    rfcore.save(forest, path := tmp_path / "model.rfcore", notes)
    answers = run_predict(path, X.iloc[:, ::-1], tmp_path, "--explain", 1)
    assert_matches_command(forest, X, answers)
    assert answers["reason_1"].mode().item() == "size"


def test_predict_command_matches_columns_by_position_for_an_array(rng, tmp_path, capsys):
    X = rng.random((50, 2))
    forest = rfcore.RandomForestRegressor(5).fit(X, X[:, 0])
    rfcore.save(forest, path := tmp_path / "model.rfcore")
    for names in ["b", "a"], [0, 1]:
        assert_matches_command(forest, X, run_predict(path, pd.DataFrame(X, None, names), tmp_path))
    pd.DataFrame(X, None, ["b", "a"]).assign(c=1).to_csv(tmp_path / "wide.csv", index=False)
    assert main(["predict", str(path), str(tmp_path / "wide.csv")]) == 1
    assert "needs exactly 2 columns, in the training order; got 3" in capsys.readouterr().err


def test_export_command_reports_an_error_and_never_overwrites_the_model(tmp_path, capsys):
    forest = rfcore.RandomForestRegressor(1).fit(pd.DataFrame({"town": ["", "a"]}), [1, 2])
    rfcore.save(forest, path := tmp_path / "model.rfcore")
    assert main(["export", str(path), "--out", str(tmp_path / "model.onnx")]) == 1
    assert "Column 'town' has two values" in capsys.readouterr().err
    rfcore.save(forest.fit([[0], [1]], [1, 2]), path)
    assert main(["export", str(path), "--out", str(path)]) == 1
    assert rfcore.load(path).n_estimators == 1
