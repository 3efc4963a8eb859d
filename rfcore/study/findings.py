"""Display a notebook's findings, and record them in the metadata of the same outputs."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from rfcore._formatting import format_number
from rfcore._notebook.display import render_table
from rfcore._notebook.records import display_with_records
from rfcore._notebook.spreadsheet import escape_formulas
from rfcore.study import figures, reference, verdicts
from rfcore.study.datasets import Dataset
from rfcore.study.formatting import (
    describe_rows,
    format_csv,
    format_evidence,
    format_summary,
    render_template,
)
from rfcore.study.verdicts import Effect, Verdict

type ValuesById = Mapping[str, float | pd.Series] | pd.DataFrame


class ResultTable(NamedTuple):
    name: str
    csv: str


class Finding(NamedTuple):
    """The measured columns of one ledger row."""

    id: str
    verdict: Verdict
    evidence: str
    ours: float | None
    sd: float | None
    seeds: float | None
    summary: str = ""
    is_simulated: bool = False


def record_table(name: str, runs: pd.DataFrame) -> None:
    """Display the mean and SD of `runs` as a collapsed table, and record results/`name`.csv."""
    level_names = [level or "measure" for level in runs.columns.names]
    summary = pd.concat(
        {
            split: pd.DataFrame({"mean": rows.mean(), "sd": rows.std(), "seeds": rows.count()})
            for split, rows in runs.groupby("split", sort=False)
        },
        names=["split", *level_names],
    ).query("seeds > 0")
    if summary.sd.isna().all():
        summary = summary.drop(columns="sd")
    labels = summary.index.to_frame().apply(escape_formulas)  # which can be a user's text
    table = ResultTable(name, format_csv(summary.set_axis(pd.MultiIndex.from_frame(labels))))
    preview = summary.rename(describe_rows, level="split").rename_axis(index={"split": "data"})
    html = render_template("numbers.html", table=table, preview=render_table(preview))
    display_with_records(html, ResultTable.__name__, [table._asdict()])


def compare_with_targets(
    data: Dataset,
    tree_count: int,
    values: ValuesById,
    context: Mapping[str, ValuesById] = frozendict(),
) -> None:
    """Judge `values` against the targets with the same id, split and `tree_count`.

    A value is a column of runs, or a scalar. `context` maps a label to other values for the same
    ids, which are displayed but not judged.
    """
    _show_comparison(data, reference.select_targets(data, tree_count), values, context)


def compare_with_ranger(data: Dataset, errors: pd.DataFrame, ranger: pd.DataFrame) -> None:
    """Judge `errors` against those rows of `reference.select_ranger_runs` that are targets."""
    values = {name: errors[parameters] for parameters, name in ranger["id"].items()}
    _show_comparison(data, reference.load_targets(), values, {})


def evaluate_claim(
    name: str,
    label: str,
    runs: pd.Series | pd.DataFrame,
    unit: str = "%",
    above: float = -math.inf,
    below: float = math.inf,
    signed: bool = True,
    *,
    describe: Callable[..., str] | Mapping[str, str],
    min_seeds: int = verdicts.MIN_SEEDS,
) -> None:
    """Judge the claim with id `name`: that `runs` lie between `above` and `below`.

    A claim in several parts has a column for each. `describe` receives each column's formatted
    estimate, such as "5.4% lower", and returns a clause that states the measurement and no
    conclusion. Fewer than `min_seeds` runs give no verdict. The other parameters are `Effect`'s.
    `describe` can also be a mapping from each split to its clause.
    """
    claim, effect = reference.load_claims().loc[name], Effect(label, unit, above, below, signed)
    runs = runs.to_frame("") if isinstance(runs, pd.Series) else runs
    is_timed = claim.kind == reference.RowKind.TIMED_CLAIM
    parts = verdicts.judge_parts(runs, above, below, is_timed, min_seeds)
    first_part = parts.head(1).max(numeric_only=True)  # NaN if nothing could be measured
    finding = Finding(
        name,
        verdicts.judge_claim(parts),
        format_evidence(effect, parts),
        ours=_to_json_number(first_part.effect),
        sd=_to_json_number(first_part.sd),
        seeds=_to_json_number(parts.seeds.min()),
        summary=format_summary(claim, effect, parts, runs.columns, describe),
        is_simulated="simulated" in runs.index.unique("split"),
    )
    image = "" if parts.empty else figures.render_claim_figure(effect, runs, parts)
    html = render_template("claim.html", claim=claim, finding=finding, image=image)
    display_with_records(html, Finding.__name__, [finding._asdict()])


def _show_comparison(
    data: Dataset, targets: pd.DataFrame, values: ValuesById, context: Mapping[str, ValuesById]
) -> None:
    def summarize_value(value: float | pd.Series) -> tuple[float, float, float]:
        if not isinstance(value, pd.Series):
            return float(value), math.nan, math.nan
        runs = value.loc[data.split]
        return runs.mean(), runs.std(), runs.count()

    findings = []
    for name, target in targets[targets.index.isin(list(values))].iterrows():
        mean, sd, seed_count = summarize_value(values[name])
        # A tolerance applies to a mean over seeds, not to a single run.
        verdict = Verdict.NOT_JUDGED if seed_count == 1 else verdicts.judge_number(mean, target)
        evidence = "; ".join(
            f"{label}: {format_number(summarize_value(other_values[name])[0])}"
            for label, other_values in context.items()
            if name in other_values
        )
        statistics = _to_json_number(mean), _to_json_number(sd), _to_json_number(seed_count)
        findings.append(Finding(name, verdict, evidence, *statistics))
    if findings:
        rows = pd.DataFrame(findings).join(targets, on="id").set_index("id")
        html = render_template("comparison.html", rows=rows, splits=figures.describe_splits([data]))
        display_with_records(html, Finding.__name__, [finding._asdict() for finding in findings])


def _to_json_number(value: float) -> float | None:
    return None if pd.isna(value) else float(value)  # JSON has no NaN
