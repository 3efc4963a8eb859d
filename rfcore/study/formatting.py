"""Format findings as text, identically in a notebook and on the site's summary pages."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import jinja2
import pandas as pd

from rfcore._formatting import format_list, format_number
from rfcore.study import verdicts
from rfcore.study.reference import RowKind, ToleranceKind
from rfcore.study.verdicts import Verdict

_ROWS_BY_SPLIT = {
    "book": "the book's rows",
    "companion": "the companion notebook's rows",
    "simulated": "simulated tables",
    "random": "this table",
    "fresh splits": "random train/test splits",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
)


def render_template(template_name: str, **variables: object) -> str:
    return _TEMPLATES.get_template(f"{template_name}.j2").render(**variables)


def format_csv(table: pd.DataFrame) -> str:
    return table.to_csv(float_format="%.6g", lineterminator="\n")


def format_estimate(mean: float, spread: float | None, digits: int = 3, sign: str = "") -> str:
    """Return "mean ± spread" with equal decimals, or only `mean` if `spread` is not positive."""
    sign = sign if mean else ""
    if spread is None or not spread > 0:
        return f"{mean:{sign}z,.{0 if mean % 1 == 0 else _count_decimals(mean, digits)}f}"
    decimals = max(_count_decimals(max(abs(mean), spread), digits), _count_decimals(spread, 1))
    return f"{mean:{sign}z,.{decimals}f} ± {spread:,.{decimals}f}"


def describe_rows(split: str) -> str:
    """Name a train/test split in words that cannot be confused with a tree's splits."""
    return _ROWS_BY_SPLIT.get(split, f"random train/test split {split.removeprefix('fresh ')}")


def format_evidence(effect: verdicts.Effect, parts: pd.DataFrame) -> str:
    """State the estimate for each row of `verdicts.judge_parts`, and our limits."""
    sign, unit = "+" if effect.signed else "", effect.unit
    estimates_by_split = {
        split: format_list(
            f"{format_estimate(part.effect, part.half_width, 2, sign)}{unit}"
            + (f" for {name}" if name else "")
            for (_, name), part in rows.iterrows()
        )
        for split, rows in parts.groupby("split", sort=False)
    }
    estimates = "; ".join(
        f"{text} in our runs on {describe_rows(split)}"
        for split, text in estimates_by_split.items()
    )
    limits = " and ".join(
        f"{side} {limit:.3g}{unit}"
        for side, limit in [("above", effect.above), ("below", effect.below)]
        if math.isfinite(limit)
    )
    return f"{effect.label}: {estimates or 'undefined'}. Our limit: it must be {limits}."


def format_summary(
    claim: pd.Series,
    effect: verdicts.Effect,
    parts: pd.DataFrame,
    columns: pd.Index,
    describe: Callable[..., str] | Mapping[str, str],
) -> str:
    """Return one sentence: what the text says, what we measured, and the conclusion."""
    is_ours, verdict = pd.isna(claim.section), verdicts.judge_claim(parts)
    source = "We asked whether" if is_ours else f"Section {claim.section} says that"
    statement = f"{source} {claim.what[0].lower()}{claim.what[1:]}"
    estimates = parts.effect.unstack().reindex(parts.index.unique("split"), columns=columns)
    if estimates.empty:
        return f"{statement}; the measurement is undefined on this table, so there is no verdict."
    # Quote a split from whose numbers the conclusion follows, and by default the first.
    split = estimates.index[0]
    if verdict == Verdict.DOES_NOT_HOLD:
        split = parts.verdict.eq(verdict).idxmax()[0]
    values = (_format_value(effect, value) for value in estimates.loc[split])
    measurement = describe(*values) if callable(describe) else describe[split]
    conclusion = {
        Verdict.HOLDS: "so the answer is yes" if is_ours else "so the claim holds",
        Verdict.DOES_NOT_HOLD: "so the answer is no" if is_ours else "so the claim does not hold",
        Verdict.HOLDS_IN_PART: "so it holds only in part",
        Verdict.WITHIN_NOISE: f"{_describe_interval(effect, parts)}, so it is too close to tell",
        Verdict.NOT_JUDGED: "but there are too few runs for a verdict",
    }[verdict]
    if parts.verdict.nunique() > 1 and verdict != Verdict.NOT_JUDGED:
        conclusion += f": it is {_describe_exceptions(effect, parts, split)}"
    return f"{statement}; on {describe_rows(split)} we find that {measurement}, {conclusion}."


def _describe_interval(effect: verdicts.Effect, parts: pd.DataFrame) -> str:
    (_, name), part = next(parts.iterrows())
    low, high = (
        format_estimate(part.effect + side * part.half_width, None, 2, "+" * effect.signed)
        for side in (-1, 1)
    )
    subject = f"the true {'difference' if effect.signed else 'value'}" + (name and f" for {name}")
    return f"but {subject} could be anywhere from {low}{effect.unit} to {high}{effect.unit}"


def _describe_exceptions(effect: verdicts.Effect, parts: pd.DataFrame, quoted_split: str) -> str:
    """Name the parts that do not hold, with the value of one that `quoted_split` does not show."""
    phrases = {Verdict.DOES_NOT_HOLD: "false", Verdict.WITHIN_NOISE: "too close to tell"}
    clauses = []
    for verdict, phrase in phrases.items():
        values = parts.effect[is_selected := parts.verdict == verdict]
        if len(values) == 1 and values.index[0][0] != quoted_split and not values.index[0][1]:
            value = _format_value(effect, values.iloc[0])
            clauses.append(f"{phrase} {_name_parts(is_selected)} ({value})")
        elif len(values):
            clauses.append(f"{phrase} {_name_parts(is_selected)}")
    return ", and ".join(clauses)


def format_comparison_summary(rows: pd.DataFrame) -> str:
    """Return one sentence on how rfcore compares with the printed numbers in `rows`."""
    if rows.verdict.eq(Verdict.NOT_JUDGED).any():
        return "A single run gets no verdict, because our tolerances apply to a mean over seeds."
    match_count = rows.verdict.eq(Verdict.WITHIN_TOLERANCE).sum()
    if len(rows) > 1:
        count = {0: "none", len(rows): "all"}.get(match_count, match_count)
        return (
            f"The book prints the {len(rows)} numbers below, and rfcore reproduces {count} of "
            "them within our tolerance."
        )
    row = rows.iloc[0]
    printed, _, tolerance = _format_comparison(row)
    return (
        f"The book prints {printed} ({row.what}) and rfcore gives {format_number(row.ours)}, "
        f"which is {'within' if match_count else 'outside'} our tolerance of {tolerance}, "
        f"so the number is {'' if match_count else 'not '}reproduced."
    )


def _format_other_verdicts(claim_verdicts: pd.Series) -> str:
    """Return, for example, "; 2 do not hold and 1 is within noise", or nothing if all hold."""
    phrases = {  # singular and plural
        Verdict.DOES_NOT_HOLD: ("does not hold", "do not hold"),
        Verdict.HOLDS_IN_PART: ("holds in part", "hold in part"),
        Verdict.WITHIN_NOISE: (
            "is within noise (too close to tell)",
            "are within noise (too close to tell)",
        ),
        Verdict.NOT_JUDGED: ("has no verdict", "have no verdict"),
    }
    text = format_list(
        f"{count} {forms[count > 1]}"
        for verdict, forms in phrases.items()
        if (count := list(claim_verdicts).count(verdict))
    )
    return text and f"; {text}"


def _format_value(effect: verdicts.Effect, value: float) -> str:
    """Return "5.4% lower" for a signed effect, and otherwise, for example, "4.1x"."""
    if math.isnan(value):
        return "undefined"
    if not effect.signed:
        return format_estimate(value, None, 2) + effect.unit
    magnitude = format_estimate(abs(value), None, 2) + effect.unit if value else "no"
    return f"{magnitude} {'lower' if value < 0 else 'higher'}"


def _name_parts(is_selected: pd.Series) -> str:
    """Name the selected parts, without a split or column that makes no difference."""
    is_whole_column = is_selected.groupby("part").all()
    is_whole_split = is_selected.groupby("split").all()
    names = []
    for split, part in is_selected.index[is_selected]:
        column, rows = f"for {part}", f"on {describe_rows(split)}"
        names.append(
            column
            if is_whole_column[part]
            else rows
            if is_whole_split[split]
            else f"{column} {rows}"
        )
    return format_list(dict.fromkeys(names))


def _count_decimals(value: float, digits: int) -> int:
    return len(format_number(value, digits).partition(".")[2])


def _format_comparison(row: pd.Series) -> tuple[str, str, str]:
    """Return the target, our value and the tolerance of a ledger row."""
    digits = 4 if 0.1 < row.published < 1 and row.tolerance < 0.1 else 3
    ours = "" if pd.isna(row.ours) else format_estimate(row.ours, row.sd, digits)
    match row.tolerance_kind:
        case ToleranceKind.RELATIVE:
            return format_number(row.published, digits), ours, f"{100 * row.tolerance:.2g}%"
        case ToleranceKind.ABSOLUTE:
            return format_number(row.published, digits), ours, f"{row.tolerance:.3g}"
    return "", ours, f"{row.tolerance_kind} {row.published:g}"


_TEMPLATES.globals.update(
    verdicts=verdicts,
    Verdict=Verdict,
    RowKind=RowKind,
    format_comparison=_format_comparison,
    format_comparison_summary=format_comparison_summary,
    format_number=format_number,
    format_other_verdicts=_format_other_verdicts,
)
