"""The ledger: a row for every printed number, every check against R, and every claim."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
lazy from nbformat import NotebookNode

from rfcore._command import UserError
from rfcore._notebook.records import collect_records
from rfcore.study import reference
from rfcore.study.findings import Finding
from rfcore.study.formatting import format_csv
from rfcore.study.reference import RowKind
from rfcore.study.verdicts import FAILURES, Verdict

KINDS_BY_FILE = {
    "claims.csv": [RowKind.PUBLISHED, RowKind.CLAIM, RowKind.TIMED_CLAIM],
    "agreement.csv": [RowKind.AGREEMENT],
}
TIMINGS_FILE = "timings.csv"  # the measurements of timed claims, which are not deterministic

_MEASURED_COLUMNS = ["ours", "sd", "seeds", "evidence", "summary"]
_COLUMNS = [
    *("kind", "section", "what", "published", "tolerance", "tolerance_kind", "ours", "sd", "seeds"),
    *("verdict", "notebook", "evidence", "expected_low", "expected_high", "reason", "summary"),
]


def build_ledger(notebooks: Mapping[str, NotebookNode]) -> pd.DataFrame:
    """Join the findings of the executed `notebooks` to every target and claim."""
    rows = [
        (name, *Finding(**record))
        for name, notebook in notebooks.items()
        for record in collect_records(notebook.cells, Finding.__name__)
    ]
    findings = pd.DataFrame(rows, columns=["notebook", *Finding._fields]).set_index("id")
    ledger = pd.concat([reference.load_targets(), reference.load_claims()])
    ledger = ledger.join(findings, validate="1:1").fillna({"verdict": Verdict.NOT_RUN})
    return ledger.assign(reason=ledger.reason.where(ledger.verdict == Verdict.DIFFERS))


def partition_general_claims(ledger: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the texts' general claims that were tested on a user's table, and the others."""
    claims = ledger[ledger.dataset.isna() & ledger.section.notna()]
    is_tested = claims.is_simulated.eq(False)  # NaN if the claim was not run
    return claims[is_tested], claims[~is_tested]


def write_ledger(ledger: pd.DataFrame, directory: Path) -> list[str]:
    """Write the ledger as CSV files and return their names. Only `TIMINGS_FILE` varies by run."""
    is_timed = ledger.kind == RowKind.TIMED_CLAIM
    masked = ledger.assign(**{name: ledger[name].mask(is_timed) for name in _MEASURED_COLUMNS})
    tables = {name: masked[masked.kind.isin(kinds)] for name, kinds in KINDS_BY_FILE.items()}
    tables[TIMINGS_FILE] = ledger[is_timed]
    tables = {name: rows for name, rows in tables.items() if not rows.empty}
    for name, rows in tables.items():
        rows = rows[_COLUMNS].astype({"published": object})  # printed values keep all their digits
        (directory / name).write_text(format_csv(rows.dropna(axis=1, how="all")), newline="")
    return list(tables)


def verify_ledger(directory: Path) -> str:
    """Return a summary of the ledger in `directory`. Raise if any verdict is in `FAILURES`."""
    ledger = pd.concat(pd.read_csv(directory / name, index_col="id") for name in KINDS_BY_FILE)
    failures = ledger.verdict[ledger.verdict.isin(FAILURES)]
    if not failures.empty:
        names = ", ".join(f"{name} ({verdict})" for name, verdict in failures.items())
        raise UserError(f"The ledger in {directory} has rows that miss their targets: {names}")
    printed = ledger.verdict[ledger.kind == RowKind.PUBLISHED]
    return (
        f"Of {len(printed)} printed numbers, {printed.eq(Verdict.WITHIN_TOLERANCE).sum()} are "
        f"reproduced, and {printed.eq(Verdict.DIFFERS).sum()} differ for known reasons."
    )
