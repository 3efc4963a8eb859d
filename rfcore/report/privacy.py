"""The only ways in which a cell's text reaches the page or the saved model."""

import re
import unicodedata
from dataclasses import replace

import pandas as pd

from rfcore._dataset import Dataset
from rfcore.table_io import Note, NoteKind

RARE_LEVEL, MIN_LEVEL_ROWS = "(rare)", 5
MAX_LABEL_WORDS, MAX_LABEL_WIDTH = 3, 30
MAX_TEXT_FRACTION = 0.25  # if more of a column's levels are free text, all are treated as such


def pool_rare_levels(column: pd.Series) -> pd.Series:
    """Replace unordered levels of under MIN_LEVEL_ROWS rows, which could identify a person."""
    if column.dtype != "category" or column.cat.ordered:
        return column
    counts = column.value_counts(sort=False)
    if counts.min() >= MIN_LEVEL_ROWS:
        return column
    levels = dict.fromkeys([*counts.index[counts >= MIN_LEVEL_ROWS], RARE_LEVEL])
    pooled = column.cat.set_categories(list(levels))
    return pooled.mask(pooled.isna() & column.notna(), RARE_LEVEL)


def list_pooled_features(X: pd.DataFrame) -> list[str]:
    return [n for n, c in X.select_dtypes("category").items() if RARE_LEVEL in c.cat.categories]


def get_display_labels(dataset: Dataset, name: str) -> dict[str, str]:
    """Map each level to itself if it is a short label, and otherwise to its first row's number."""
    column = dataset.y if name == dataset.roles.target else dataset.X[name]
    if column.dtype.kind in "fM":
        return {}
    levels, allows_text = column.dropna().drop_duplicates().astype(str), name in dataset.roles.keep
    is_address = levels.str.contains(r"\S\s?[@\N{FULLWIDTH COMMERCIAL AT}]\s?\S+\.\S|://")
    is_text = is_address | ~(levels.map(_is_short_label).astype(bool) | allows_text)
    is_hidden = is_text | (is_text.mean() > MAX_TEXT_FRACTION)
    labels = levels.mask(is_hidden, levels.index.map("(as in row {})".format).to_numpy())
    return dict(zip(levels, labels, strict=True)) | {RARE_LEVEL: RARE_LEVEL}


def _is_short_label(text: str) -> bool:
    width = sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)
    return len(text.split()) <= MAX_LABEL_WORDS and width <= MAX_LABEL_WIDTH and "。" not in text


def redact_note(note: Note) -> Note:
    """Withhold the cell that a reader's note quotes, unless it is a short number or date."""
    is_number = re.fullmatch(r"[-\d.,/:]{1,10}", note.value or "")
    detail = "'…'" if note.kind is NoteKind.MERGED_SPELLINGS else note.detail
    return replace(note, value=note.value if is_number else "…", detail=detail)
