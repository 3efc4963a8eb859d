"""Read a column as labels, merging the spellings of each."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from rfcore.table_io.column import ColumnType, TextColumn
from rfcore.table_io.notes import NoteKind
from rfcore.table_io.options import quote
from rfcore.table_io.strings import BOOLEANS, fold_text

SHORT_ANSWERS = {"y", "n", "no", "t", "f", "m", "ja", "si", "ok"}


def get_label_key(label: str) -> str:
    """Return a key that is equal for Yes, yes and YES., and for 1 and 1.0."""
    return re.sub(r"(?<=\w)\.0*$", "", fold_text(label))


def infer_levels(column: TextColumn) -> list[str]:
    """Return the commonest spelling of each label, in an order that is independent of spelling."""
    levels: dict[tuple[str, str], str] = {}
    for label in column.cells.take(np.argsort(-column.counts, kind="stable")).to_pylist():
        key = get_label_key(label)
        # Case can be the meaning of a short code (AA, Aa), and so can zeros (250.0, 250.00).
        is_code = len(key) <= 2 and key.isalpha() and key not in SHORT_ANSWERS
        levels.setdefault((key, label if is_code or re.search(r"\.0+$", label) else ""), label)
    return [levels[key] for key in sorted(levels)]


def convert_labels(column: TextColumn, column_type: ColumnType) -> pd.Series:
    """Match each cell to the only level with its key or its numeric value, or add a level."""
    # A spreadsheet drops leading zeros from any number, and trailing zeros from a stored one.
    zeros = r"^0+(?=\d)" + (r"|(\.\d+?)0+$" if column.storage.numbers is not None else "()")

    def get_value_key(key: str) -> str:
        return re.sub(zeros, r"\1", BOOLEANS.get(key, key))

    levels_by_key, levels_by_value = defaultdict(list), defaultdict(list)
    for level in column_type.levels:
        levels_by_key[key := get_label_key(level)].append(level)
        levels_by_value[get_value_key(key)].append(level)
    known_levels = set(column_type.levels)

    def match_level(label: str) -> str:
        key = get_label_key(label)
        matches = levels_by_key.get(key) or levels_by_value[get_value_key(key)]
        return matches[0] if len(matches) == 1 else label

    cells = np.array(column.cells.to_pylist(), object)
    labels = np.array([c if c in known_levels else match_level(c) for c in cells], object)
    if (is_merged := labels != cells).any():
        column.add_note(NoteKind.MERGED_SPELLINGS, is_merged, quote(labels[is_merged][0]))
    categories = pd.Index(list(dict.fromkeys([*column_type.levels, *labels])), dtype="str")
    codes = np.append(categories.get_indexer(labels), -1)[column.codes]
    return pd.Series(pd.Categorical.from_codes(codes, categories, column_type.ordered), column.rows)
