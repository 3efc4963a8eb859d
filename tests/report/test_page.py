"""The analysis, its tables and its page, without a notebook."""

import io
import json
import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import planted
import pytest

import rfcore
from rfcore._notebook.spreadsheet import write_csv
from rfcore.report import facts
from rfcore.report.page import Page

SECTIONS = "summary", "accuracy", "features", "action", "tuning", "notes"


@pytest.fixture
def table(rng):
    return planted.make_amounts(rng, 300).table


def render_html(report):
    """Return the page's HTML, followed by the source of its figures, which must be valid XML."""
    page = Page(report)
    html = "".join(map(page.render_section, SECTIONS))
    figures = [b64decode(data).decode() for data in re.findall(r"base64,([\w+/=]+)", html)]
    assert all(ElementTree.fromstring(figure).tag.endswith("svg") for figure in figures)
    return re.sub(r"base64,[\w+/=]+", "", html + "".join(figures))


def save_report(report, directory):
    """Return the summary's paragraphs, the notes and summary.json."""
    Page(report).save_files(directory / "report")
    summary, notes = (directory / "report/findings.txt").read_text().split("\n\n")
    return summary.splitlines(), notes, json.loads((directory / "report/summary.json").read_text())


def test_summary_opens_with_scores_with_and_without_a_dominant_feature(analyze, table, tmp_path):
    table["sales tax"] = np.exp(table["y"] / 3)
    summary, _, data = save_report(analyze(table), tmp_path)
    scores = data["score"], data["score_without_dominant"]
    assert re.findall(r"R² is (-?\d\.\d+)", summary[0]) == [f"{score:.2f}" for score in scores]
    assert summary[0].endswith("--drop 'sales tax'")
    assert scores == (pytest.approx(1, abs=0.05), pytest.approx(0.55, abs=0.15))


def test_columns_filled_in_after_the_outcome_are_dominant(conclude, table):
    left = table.pop("y") > 1
    table = table.assign(y=left, notice=table["size"].where(left), status=left.map({True: "gone"}))
    assert set(conclude(table).dominant_features) == {"notice", "status"}


def test_score_without_dominant_features_excludes_every_copy(conclude, table, rng):
    copies = {f"copy{i}": table["y"] + rng.normal(0, 0.01 * i, 300) for i in range(10)}
    conclusions = conclude(table.assign(**copies))
    assert set(conclusions.dominant_features) == set(copies)
    assert conclusions.without_dominant.score.value < 0.7


def test_small_subject_effect_is_reported_but_a_daily_cycle_is_not(conclude, rng):
    subject, hour = np.repeat(range(150), 8), rng.integers(0, 24, 1200)
    trait, intercept = rng.normal(size=(2, 150))[:, subject]
    y = 2 * np.sin(hour / 2) + 0.7 * intercept + 0.4 * rng.normal(size=1200)
    table = pd.DataFrame({"id": subject, "trait": trait, "hour": hour, "y": y})
    assert conclude(table).independent.problem.split.column == "id"
    assert conclude(table.assign(y=y - 0.7 * intercept)).independent is None


def test_dominant_feature_is_found_in_a_wide_table(conclude, table, rng):
    noise = pd.DataFrame(rng.random((300, 80))).add_prefix("n")
    assert conclude(table.join(noise).assign(tax=table["y"] / 5)).dominant_features == ["tax"]


def test_summary_opens_with_both_scores_and_model_keeps_the_group(analyze, rng, tmp_path):
    summary, notes, data = save_report(analyze(planted.make_visits(rng).table), tmp_path)
    assert (data["group"], data["important_features"]) == ("patient", [])
    scores = [f"{data[key]:z.2f}" for key in ("score", "score_new_groups")]
    assert re.findall(r"R² is (-?\d\.\d+)", summary[0]) == scores
    assert "For a new “patient”, it is not shown to be useful" in summary[0]
    assert "--group patient" in notes
    assert "--" not in "".join(summary)
    assert "patient" in rfcore.load(tmp_path / "report/model.rfcore").feature_kinds_


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_dependence_is_found_in_a_dropped_column(conclude, rng):
    conclusions = conclude(planted.make_visits(rng).table, drop=["patient"])
    assert conclusions.independent.problem.split.column == "patient"


@pytest.mark.parametrize("is_categorical", [False, True])
def test_file_sorted_by_target_is_not_dependent(conclude, table, is_categorical):
    table = table.sort_values("y")
    if is_categorical:
        table["y"] = pd.qcut(table["y"], 6, labels=list("dbface"))
    assert conclude(table).independent is None


def test_file_sorted_by_a_correlate_of_the_target_is_not_dependent(conclude, rng):
    ability, math, reading = rng.normal(size=(3, 420)) * [[1], [0.3], [0.3]]
    table = planted.make_noise(rng, 420).assign(reading=ability + reading, y=ability + math)
    assert conclude(table.iloc[np.argsort(table["reading"] + table["y"])]).independent is None


def test_file_sorted_by_class_is_not_dependent_despite_batches(conclude, rng):
    label = np.repeat(range(6), [70, 76, 17, 13, 9, 29])
    batch_effects = rng.normal(size=(22, 4))[np.arange(len(label)) // 10]
    table = pd.DataFrame(rng.normal(size=(6, 4))[label] + batch_effects).add_prefix("x")
    table += rng.normal(0, 0.1, table.shape)
    assert conclude(table.assign(y=np.array(list("fbdace"))[label])).independent is None


def test_cluster_is_named_by_its_strongest_member(conclude, table):
    blurred = {f"blur{i}": table["size"] + table[f"noise{i}"] / 2 for i in range(2)}
    assert conclude(table.assign(**blurred)).ranking.index[0] == "size"


def test_choices_are_independent_of_test_targets(conclude, rng):
    table, _, options, _ = planted.make_drift(rng)
    altered = table.assign(y=table["y"].mask(table.index >= 960, -3 * table["y"]))
    before, after = (conclude(frame, **options).main for frame in (table, altered))
    pd.testing.assert_frame_equal(before.outputs, after.outputs)
    assert before.models[0].rule == after.models[0].rule


@pytest.mark.parametrize("rise", [0, 20])
def test_trend_is_reported_as_bias_and_widens_intervals(analyze, table, rise):
    report = analyze(table.assign(day=range(300), y=table.y + rise * table.index / 300), time="day")
    assert ("too low on average" in render_html(report)) == bool(rise)
    assert (report.final_model.rule.interval_margin > 1) == bool(rise)


def test_class_only_in_test_period_counts_against_the_score(analyze, table):
    y = np.where(table.index >= 270, "new", np.where(table["size"] > 0, "up", "down"))
    report = analyze(table.assign(day=range(300), y=y), time="day")
    assert report.conclusions.main.score.value < 0.8
    assert Page(report).tables["classes"].set_index("class").loc["new", "recall"] == 0


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_cost_ratio_and_monotonic_apply_to_positive_class(analyze, table, positive):
    table["y"] = np.where(table["y"] > 0.5, "yes", "no")
    report = analyze(table, positive=positive, cost_ratio=4, monotonic=["noise0=up"])
    rows, forest = report.test_rows, report.final_model.forest
    assert rows["prediction"].eq(positive).equals(rows[f"probability_{positive}"] >= 0.2)
    curve = rfcore.partial_dependence(forest, report.problem.X, "noise0")[positive]
    assert curve.diff().min() >= -1e-12 < 0 < np.ptp(curve)


def test_addresses_and_free_text_reach_neither_page_nor_figures(analyze, rng):
    client, comment = np.arange(400) % 40, rng.integers(0, 3, 400)
    comments = np.array(
        ["Client is HIV positive", "secret", "顧客は先月、糖尿病と診断されたそうです"]
    )
    table = pd.DataFrame({"email": [f"user{i}@example.com" for i in client]})
    table = table.assign(comment=comments[comment], color=rng.choice(["red", "blue"], 400))
    table["y"] = rng.normal(size=40)[client] / 2 + comment + 2 * (table["color"] == "red")
    table.loc[0, "comment"] = "client is hiv POSITIVE"  # the reader quotes this spelling in a note
    report = analyze(table, keep=["email"])
    html = render_html(report)
    assert "mean probability" not in html
    assert {"comment", "color"} <= report.curves.keys()
    assert "Other spellings" in html
    assert ">blue<" in html
    assert "(as in row " in html
    assert not re.search("(?i)example.com|hiv |secret|糖尿病", html)


def test_addresses_as_classes_and_levels_are_not_displayed(analyze, rng):
    client = np.arange(300) % 6
    table = pd.DataFrame({"email": [f"user{i}@example.com" for i in client]})
    report = analyze(table.assign(y=[f"agent{i % 2}@example.com" for i in client]))
    assert list(report.curves) == ["email"]
    assert "example.com" not in render_html(report)


def test_every_class_has_a_score_and_any_name_is_text(analyze, rng):
    a = rng.random(1100)
    table = pd.DataFrame({"<b>\x07長さ": a, "y": [f"種類<i>{int(k)}" for k in 22 * a]})
    report = analyze(table.assign(y=table["y"].mask(a < 0.3, rng.permutation(table["y"]))))
    html, class_facts = render_html(report), facts.ClassFacts(report.test_rows)
    assert Page(report).tables["classes"]["AUC"].count() == 22
    assert not re.search("<b>|<i>|\x07", html)
    rows = report.test_rows[report.test_rows["actual"].isin(class_facts.confusion.index)]
    assert np.trace(class_facts.confusion) == rows["actual"].eq(rows["prediction"]).sum()
    assert class_facts.confusion.sum().sum() + class_facts.other_counts.sum() == len(rows)


def test_tables_account_for_every_row_and_level(analyze, table):
    table = pd.concat([table, table[:50], table[50:53].assign(y=9.0)], ignore_index=True)
    table.loc[100:102, "town"], table.loc[200:209, "y"] = ["x", "y", "z"], np.nan
    report = analyze(table)
    tables = Page(report).tables
    assert tables["rows"]["use"].value_counts().to_dict() == {"test": 343, "no target": 10}
    assert tables["columns"].set_index("column").loc["town", "values"] == 9
    assert facts.count_duplicates(report) == 50
    examples = tables["examples"]
    assert examples["prediction"].equals(report.test_rows["prediction"].nlargest(5))
    assert set(examples["reason_1"]) <= {"size", "town"}


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"y": ["a"] * 29 + ["b"]}, {}),
        ({"y": ["a"] * 15 + ["b"] * 15}, {"group": "half"}),
        ({"y": ["a", "b"] * 10 + ["a"] * 10}, {"time": "day"}),
        ({"y": [0.5, 2.5, 1.0] * 8 + [0.0] * 6}, {"time": "day"}),
        ({"y": np.sqrt(range(30))}, {"drop": ["half", "day"]}),
    ],
)
def test_degenerate_table_gets_a_page(analyze, columns, options):
    index = np.arange(30)
    table = pd.DataFrame({"x": index / 7, "half": index // 15, "day": index // 2, **columns})
    html = render_html(analyze(table, **options))
    assert "Predicting “y” in table.csv" in html
    assert not re.search(r"\bnan\b", html)


def test_write_csv_escapes_formulas():
    file = io.BytesIO()
    write_csv(pd.DataFrame({"=A1": ["@SUM(1)", "-1+1", "-1", "x"], "n": [-1.5] * 4}), file)
    lines = ["'=A1,n", "'@SUM(1),-1.5", "'-1+1,-1.5", "-1,-1.5", "x,-1.5"]
    assert file.getvalue().decode().splitlines() == lines
