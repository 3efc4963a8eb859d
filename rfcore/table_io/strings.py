"""Vectorized operations on Arrow arrays of strings. Patterns are in RE2 syntax."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

type Strings = pa.Array | pd.Series | np.ndarray

# What programs write for a missing value. In a column of labels these are levels.
NOT_AVAILABLE = r"(?i:|\?|n[./]?a\.?|<na>|na[nt]|null|\\n|#n/a|#[a-z/0]+[!?])"
# Among numbers or dates, so is a cell with no letter or digit. Plus signs are grades.
MISSING_MARKER = rf"{NOT_AVAILABLE}|(?i:none)|[^\pL\pN+]+"
NO_VALUE = rf"\PN*|{NOT_AVAILABLE}"
PROSE = r"[#*`(].*|.*(?:\D:|(?:\S+ ){4}).*"  # a title, a comment or a footnote
BOOLEANS = {"true": "1", "false": "0"}
PADDING = " \t\r\n\0\x1a\N{NO-BREAK SPACE}\u3000\u200b\ufeff"
ASCII_SIGNS = str.maketrans("\u2212\u2013\u2019\u066b\u066c\u066a", "--'.'%")


def to_arrow(cells: Strings) -> pa.Array:
    if not isinstance(cells, pa.Array):
        cells = pa.array(cells, pa.large_string(), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def fullmatch(cells: Strings, pattern: str) -> np.ndarray:
    matches = pc.match_substring_regex(to_arrow(cells), f"(?s)^(?:{pattern})$")
    return np.asarray(matches.fill_null(False))


def extract_groups(cells: pa.Array, pattern: str) -> list[pa.Array]:
    """Return an array for each named group, with "" where a cell does not match."""
    return [group.fill_null("") for group in pc.extract_regex(cells, f"^{pattern}$").flatten()]


def has_only_bytes(cells: pa.Array, low: str, high: str) -> bool:
    """Check the bytes against an ASCII range, which is faster than any Arrow kernel."""
    _, offsets, buffer = cells.buffers()
    start, end = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)[[0, -1]]
    data = np.frombuffer(buffer, np.uint8)[start:end]
    return not len(data) or bool(ord(low) <= data.min() and data.max() <= ord(high))


def trim_cells(cells: Strings) -> pa.Array:
    """Strip padding, and compose accents (NFC)."""
    cells = to_arrow(cells)
    if has_only_bytes(cells, "!", "~"):
        return cells
    cells = pc.utf8_trim(cells, PADDING)
    return _map_non_ascii(cells, lambda cell: unicodedata.normalize("NFC", cell))


def trim_column(text: pd.Series) -> pd.Series:
    """Trim each Arrow chunk apart, since combining them would copy the column."""
    chunks = map(trim_cells, pa.chunked_array(text.astype("str")).chunks)
    return pd.Series(pa.chunked_array(chunks, pa.large_string()), text.index, "str")


def normalize_digits(cells: Strings) -> pa.Array:
    """Replace the digits and signs of any script or width with ASCII ones."""

    def normalize(cell: str) -> str:
        cell = re.sub(r"(?<=\d)(?=[¹²³⁰⁴-⁹])", "^", cell)  # or NFKC turns 10² into 102
        cell = unicodedata.normalize("NFKC", cell).translate(ASCII_SIGNS)
        return re.sub(r"\d", lambda digit: str(int(digit[0])), cell)

    return _map_non_ascii(to_arrow(cells), normalize)


def _map_non_ascii(cells: pa.Array, function: Callable[[str], str]) -> pa.Array:
    if has_only_bytes(cells, "\0", "\x7f"):
        return cells
    is_non_ascii = pc.invert(pc.string_is_ascii(cells).fill_null(True))
    encoded = cells.filter(is_non_ascii).dictionary_encode()
    results = pa.array(map(function, encoded.dictionary.to_pylist()), cells.type)
    return pc.replace_with_mask(cells, is_non_ascii, results.take(encoded.indices))


def fold_text(text: str) -> str:
    """Remove differences of letter case, letter width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def get_name_key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", fold_text(name))
