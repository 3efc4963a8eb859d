import re
from pathlib import Path

import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from rfcore._command import UserError
from rfcore._notebook.records import collect_records
from rfcore.study import datasets, findings, formatting, ledger, reference, verdicts
from rfcore.study.verdicts import Verdict

ROOT = Path(__file__).parents[2]
NOISE = pd.Series([-0.2, -0.1, 0, 0.1, 0.2])  # its 95% interval is ± 0.196


def describe(*values):
    return f"it is {' and '.join(values)}"


def create_runs(**by_split):
    series = {split: pd.Series(values) for split, values in by_split.items()}
    return pd.concat(series, names=["split", "seed"])


@pytest.fixture
def notebook(monkeypatch):
    """A notebook that captures the outputs of `findings`."""
    cell = new_code_cell()

    def display(_, metadata):
        cell.outputs.append(new_output("display_data", metadata=metadata))

    monkeypatch.setattr("rfcore._notebook.records.display", display)
    return new_notebook(cells=[cell])


@pytest.mark.parametrize(
    ("kind", "tolerance", "accepted", "rejected"),
    [
        ("relative", 0.02, 49.1, 51.1),
        ("absolute", 0.5, 50.4, 49.4),
        ("at least", float("nan"), 50, 49.9),
        ("at most", float("nan"), 50, 50.1),
    ],
)
def test_judge_number_applies_each_tolerance_kind(kind, tolerance, accepted, rejected):
    target = pd.Series({"published": 50, "tolerance": tolerance, "tolerance_kind": kind})
    target["expected_low"] = target["expected_high"] = float("nan")
    actual = [verdicts.judge_number(ours, target) for ours in (accepted, rejected, float("nan"))]
    assert actual == [
        Verdict.WITHIN_TOLERANCE,
        Verdict.OUTSIDE_TOLERANCE,
        Verdict.OUTSIDE_TOLERANCE,
    ]


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (51.5, "outside tolerance"),
        (50.9, "within tolerance"),
        (53, "differs"),
        (56, "outside tolerance"),
    ],
)
def test_judge_number_differs_only_inside_expected_range(ours, verdict):
    target = {"published": 50, "tolerance": 1, "tolerance_kind": "absolute"}
    target = pd.Series(target | {"expected_low": 52, "expected_high": 55})
    assert verdicts.judge_number(ours, target) == verdict


@pytest.mark.parametrize(
    ("book", "companion", "verdict"),
    [
        (1 + NOISE, 0.21 + NOISE, "holds"),
        (1 + NOISE, 0.19 + NOISE, "holds in part"),
        (1 + NOISE, -1 + NOISE, "holds in part"),
        (NOISE, 0.19 + NOISE, "within noise"),
        (NOISE, -1 + NOISE, "does not hold"),
        (1 + NOISE, 85 + NOISE[:4], "not judged"),
        ([85], [85], "not judged"),
    ],
)
def test_evaluate_claim_combines_all_splits(notebook, book, companion, verdict):
    findings.evaluate_claim(
        "mtry_21_beats_26",
        "Gain",
        create_runs(book=book, companion=companion),
        above=0,
        describe=describe,
    )
    assert [row["verdict"] for row in collect_records(notebook.cells, "Finding")] == [verdict]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [(0, "holds"), (-0.5, "holds"), (-1, "within noise"), (-2, "does not hold")],
)
def test_judge_claim_accepts_change_within_tie_margin(change, verdict):
    parts = verdicts.judge_parts(
        create_runs(book=change + NOISE).to_frame(), above=-verdicts.TIE_PERCENT
    )
    assert verdicts.judge_claim(parts) == verdict


@pytest.mark.parametrize(("label", "signed", "sign"), [("Gain", True, "+"), ("Change", False, "")])
def test_evaluate_claim_formats_sign_regardless_of_label(notebook, label, signed, sign):
    findings.evaluate_claim(
        "mtry_21_beats_26",
        label,
        create_runs(book=1 + NOISE),
        above=0,
        signed=signed,
        describe=describe,
    )
    (finding,) = collect_records(notebook.cells, "Finding")
    assert finding["evidence"].startswith(f"{label}: {sign}1.0 ± 0.2% in our runs")


def test_timed_verdict_is_robust_to_two_outliers():
    parts = verdicts.judge_parts(
        create_runs(book=[3, 9, 3.1, 0.5, 2.9]).to_frame(), 2, 4, timed=True
    )
    assert verdicts.judge_claim(parts) == Verdict.HOLDS


def test_load_targets_is_complete():
    targets = reference.load_targets()
    assert targets.index.append(reference.load_claims().index).is_unique
    assert targets.kind.value_counts().to_dict() == {"agreement": 50, "published": 63}
    assert targets.reason.notna().equals(targets.expected_low.notna())
    assert targets.tolerance["ranger_default_500_26_5_with_1.0"] == 0.015
    assert targets.tolerance["ranger_sampling_1000_26_5_without_0.95"] == 2 * 356 / 23717


def test_readme_counts_match_front_page():
    rows = pd.concat(
        pd.read_csv(ROOT / "reports" / "results" / name) for name in ledger.KINDS_BY_FILE
    )
    tally, readme = (
        formatting.render_template("tally.md", ledger=rows),
        (ROOT / "README.md").read_text(),
    )
    for line in re.sub(r"\[(.*?)\]\(.*?\)", r"\1", tally).splitlines():
        assert line in readme.replace("\n  ", " ")


@pytest.mark.parametrize(
    ("name", "split", "tree_count", "expected_count"),
    [
        ("ames", "book", 500, 1),
        ("ames", "book", 50, 0),
        ("ames", 1, 500, 0),
        ("churn", "book", 500, 0),
    ],
)
def test_reference_values_require_matching_split_and_tree_count(
    notebook, name, split, tree_count, expected_count
):
    data = datasets.load(name, split)
    findings.compare_with_targets(
        data, tree_count, {"default_oob_rmse": create_runs(**{data.split: [24500.0, 24600.0]})}
    )
    assert len(collect_records(notebook.cells, "Finding")) == expected_count
    assert (
        len(
            reference.select_ranger_runs(
                data, "default", pd.Index([tree_count], name="n_estimators")
            )
        )
        == expected_count
    )


def test_verify_ledger_raises_for_missed_and_missing_rows(notebook, tmp_path):
    values = {"default_oob_rmse": 30000.0, "ranger_extra_trees": 25700.0}
    findings.compare_with_targets(datasets.load("ames"), 500, values)
    ledger.write_ledger(ledger.build_ledger({"chapter": notebook}), tmp_path)
    with pytest.raises(UserError) as error:
        ledger.verify_ledger(tmp_path)
    assert "default_oob_rmse (outside tolerance)" in str(error.value)
    assert "partykit_cforest (not run)" in str(error.value)
    assert "mtry_21_beats_26 (not run)" in str(error.value)
    assert "ranger_extra_trees" not in str(error.value)


def test_write_ledger_omits_timings_from_committed_file(notebook, tmp_path):
    findings.evaluate_claim(
        "time_linear_in_trees", "Ratio", create_runs(book=3.7 + NOISE), "x", 2, 4, describe=describe
    )
    rows = ledger.build_ledger({"chapter": notebook})
    ledger.write_ledger(rows, tmp_path)
    committed, timed = (
        pd.read_csv(tmp_path / name, index_col="id").loc["time_linear_in_trees"]
        for name in ("claims.csv", ledger.TIMINGS_FILE)
    )
    assert committed.verdict == timed.verdict == Verdict.HOLDS
    assert "3.7" not in str(committed.tolist())
    assert timed.ours == 3.7
    assert 'chapter.html#time_linear_in_trees"' in formatting.render_template(
        "ledger.md", ledger=rows
    )


@pytest.mark.parametrize(
    ("book", "companion", "ending"),
    [
        (-2.5, -1, "the book's rows we find that it is 2.5% lower, so the claim holds."),
        (2.5, 1, "the book's rows we find that it is 2.5% higher, so the claim does not hold."),
        (0, 1.5, "rows, and too close to tell on the book's rows (no higher)."),
        (0.1, 0.1, "anywhere from -0.096% to +0.30%, so it is too close to tell."),
        (-2.5, 1, "only in part: it is false on the companion notebook's rows (1% higher)."),
        (-1, 0.1, "it is too close to tell on the companion notebook's rows (0.10% higher)."),
        (float("nan"), float("inf"), "is undefined on this table, so there is no verdict."),
    ],
)
def test_summary_states_claim_measurement_and_conclusion(notebook, book, companion, ending):
    runs = create_runs(book=book + NOISE, companion=companion + NOISE)
    findings.evaluate_claim("forests_beat_bagging", "Change", runs, below=0, describe=describe)
    (finding,) = collect_records(notebook.cells, "Finding")
    assert finding["summary"].startswith("Section 11.2 says that a random forest often predicts")
    assert finding["summary"].endswith(ending)
    assert finding["evidence"].endswith("Our limit: it must be below 0%.")


def test_summary_names_the_unconfirmed_column(notebook):
    runs = pd.DataFrame({"a": create_runs(book=NOISE - 1), "b": create_runs(book=NOISE + 2)})
    findings.evaluate_claim("forests_beat_bagging", "Change", runs, below=0, describe=describe)
    (finding,) = collect_records(notebook.cells, "Finding")
    assert "1% lower and 2% higher" in finding["summary"]
    assert finding["summary"].endswith("it is false for b.")


def test_summary_accepts_a_clause_for_each_split(notebook):
    runs, clauses = create_runs(book=NOISE, companion=NOISE + 1), {"book": "B", "companion": "C"}
    findings.evaluate_claim("forests_beat_bagging", "Change", runs, below=0, describe=clauses)
    assert "we find that C," in collect_records(notebook.cells, "Finding")[0]["summary"]


def test_summary_describes_undefined_column(notebook):
    runs = pd.DataFrame({"a": float("nan"), "b": create_runs(book=NOISE - 1)})
    findings.evaluate_claim("forests_beat_bagging", "Change", runs, below=0, describe=describe)
    assert "undefined and 1% lower" in collect_records(notebook.cells, "Finding")[0]["summary"]


def test_record_table_escapes_spreadsheet_formulas(notebook):
    findings.record_table("table", create_runs(book=[1, 1]).to_frame("=cmd"))
    assert "book,'=cmd,1," in collect_records(notebook.cells, "ResultTable")[0]["csv"]


def test_front_page_of_user_table_names_outcomes_and_no_book_data(notebook):
    for name, change in {"forests_beat_bagging": 1, "averaging_beats_one_tree": -1}.items():
        runs = create_runs(random=change + NOISE)
        findings.evaluate_claim(name, "Change", runs, below=0, describe=describe)
    simulated = create_runs(simulated=NOISE - 1)
    findings.evaluate_claim("conditional_rule_reduces_bias", "", simulated, describe=describe)
    rows, untested = ledger.partition_general_claims(ledger.build_ledger({"01-chapter": notebook}))
    index, *others = (
        formatting.render_template(
            name, ledger=rows, untested=untested, description="<b>.csv", entries={}
        )
        for name in ("index.md", "ledger.md", "terms.html")
    )
    unconfirmed, confirmed = index.split("### Claims that hold")
    assert "**1 of 2**" in index
    assert "&lt;b&gt;.csv" in index
    assert "#forests_beat_bagging" in unconfirmed
    assert re.search("not tested.*less correlated.*tested on simulated tables", confirmed, re.S)
    assert "#averaging_beats_one_tree" in confirmed
    assert not re.findall("Ames|dollars|ranger|[Pp]rinted|not run", "".join([index, *others]))
