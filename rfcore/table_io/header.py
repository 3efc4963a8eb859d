"""Find the header among a grid's top rows: one or two rows of names, and any captions below."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rfcore.table_io.dates import DATE, TIME
from rfcore.table_io.notes import Note, NoteKind
from rfcore.table_io.numbers import PREFIX
from rfcore.table_io.options import InputError, quote
from rfcore.table_io.strings import MISSING_MARKER, PROSE, fullmatch, get_name_key, normalize_digits

MAX_CAPTIONS = 3

type Header = tuple[list[str], list[int]]  # the names, and the numbers of their rows


@dataclass(frozen=True)
class Block:
    """A few rows as 2-D arrays, with each cell classified as a value, a word or neither."""

    row_numbers: np.ndarray
    lengths: np.ndarray  # cells in each line
    text: np.ndarray
    is_value: np.ndarray
    is_word: np.ndarray

    @classmethod
    def from_rows(cls, rows: pd.DataFrame) -> Block:
        text = rows.to_numpy(object)
        lengths, text = pd.notna(text).sum(axis=1), np.where(pd.isna(text), "", text)
        cells = normalize_digits(text.ravel())
        # Letters beside digits are a unit only if they recur in the column, unlike in "10min rain".
        letters = np.asarray(pc.replace_substring_regex(cells, r"\PL+", ""))
        keys = pd.DataFrame({"letters": letters, "column": np.indices(text.shape)[1].ravel()})
        is_value = fullmatch(cells, rf"{PREFIX}[-+(]?{PREFIX}[.,]?\d.*")
        is_value &= (letters == "") | keys.duplicated(keep=False).to_numpy()
        is_value |= fullmatch(cells, rf"{DATE}|{TIME}|[-+.,\d]+[eE][-+]?\d+")
        is_word = ~is_value & ~fullmatch(cells, MISSING_MARKER)
        masks = is_value.reshape(text.shape), is_word.reshape(text.shape)
        return cls(rows.index.to_numpy(), lengths, text, *masks)

    def __getitem__(self, rows: slice | np.ndarray) -> Block:
        return Block(*(array[rows] for array in vars(self).values()))

    def __len__(self) -> int:
        return len(self.text)

    @property
    def is_value_column(self) -> np.ndarray:
        return self.is_value.sum(axis=0) > self.is_word.sum(axis=0)


def find_header(top: Block, saved_names: list[str]) -> Header:
    """Return the header with the most `saved_names`, or else the first row as full as the data."""
    keys, best, best_count = set(map(get_name_key, saved_names)), None, 0
    for block in (top[index:] for index in range(len(top)) if best_count < len(keys)):
        for names, numbers in filter(None, [_read_two_rows(block), read_one_row(block)]):
            count = len(keys.intersection(map(get_name_key, make_unique(names))))
            if count > best_count:
                best, best_count = (names, numbers), count
    if best:
        return best

    top = top[_count_preamble_rows(top) :]
    is_filled = (top.text != "")[:, (top.text != "").any(axis=0)]
    counts = is_filled.sum(axis=1)
    width = max(np.quantile(counts, 0.75, method="higher"), min(2, counts.max()))
    # R and pandas leave the name of their row labels blank, or omit it.
    is_above_values = np.roll(top.is_value.any(axis=1), -1) & (top.is_word.sum(axis=1) == counts)
    omits_name = ~is_filled[:, 0] | (is_above_values & (top.lengths == counts))
    first = np.argmax((counts >= 0.8 * width) | (omits_name & (counts == width - 1)))
    for index in range(first + 1):
        is_full = is_filled[index : index + 2].any(axis=0).sum() >= min(width, counts[first])
        if is_full and (two_rows := _read_two_rows(top[index:])):
            return two_rows
    return read_one_row(top[first:])


def _count_preamble_rows(top: Block) -> int:
    """Count rows of titles or settings that an empty row separates from a row of names."""
    is_value_column = top[len(top) // 2 :].is_value_column
    first_record = top.is_value[:, is_value_column].all(axis=1).argmax()
    for index in np.flatnonzero(np.diff(top.row_numbers[:first_record]) > 1) + 1:
        is_preamble = top.is_value[:index].any() or fullmatch(top.text[:index].ravel(), PROSE).any()
        is_repeat = (top.text[:index] == top.text[index]).all(axis=1).any()
        if is_preamble and top.is_word[index, is_value_column].all() and not is_repeat:
            return int(index)
    return 0


def read_one_row(block: Block) -> Header:
    return block.text[0, : block.lengths[0]].tolist(), block.row_numbers[:1].tolist()


def _read_two_rows(block: Block) -> Header | None:
    """Return a header if the first row names groups of columns, and the second their members."""
    if len(block) < 2 or block.row_numbers[1] - block.row_numbers[0] > 1:
        return None
    is_used = (block.text != "").any(axis=0)
    upper, lower = (pd.Series(row)[is_used].astype(object) for row in block.text[:2])
    groups = upper.mask(upper == "").ffill().fillna("")
    is_shared = groups.duplicated(keep=False) & groups.ne("")
    if upper.iloc[1:].eq("").all() or not is_shared.any() or lower[is_shared].eq("").any():
        return None
    is_single = groups.ne("") & ~is_shared
    fills_gaps = is_single.any() and (lower.eq("") | lower.eq(upper))[is_single].all()
    is_word = block.is_word[1, block[2:].is_value_column & (block.text[1] != "")]
    if not (fills_gaps or (len(is_word) > 1 and is_word.all())):
        return None
    needs_group = lower.eq("") | lower.duplicated(keep=False) | block.is_value[1, is_used]
    # If the upper row alone names some columns, as in a survey, the lower one only qualifies it.
    needs_group |= is_single & lower[is_single].eq("").any()
    names = lower.mask(needs_group & groups.ne(lower), (groups + " " + lower).str.strip())
    return list(names.reindex(range(len(is_used)), fill_value="")), [*block.row_numbers[:2]]


def make_unique(names: list[str]) -> list[str]:
    """Append the position to blank and repeated names."""
    names = [" ".join(name.split()) for name in names]
    is_repeated = pd.Index(names).duplicated(keep=False)
    return [
        name if name and not is_repeated[index] else f"{name} (column {index + 1})".strip()
        for index, name in enumerate(names)
    ]


def is_placeholder_name(name: str) -> bool:
    """Return whether `make_unique` generated `name` for a blank header cell."""
    return re.fullmatch(r"\(column \d+\)", name) is not None


def count_captions(body: Block) -> int:
    """Count the rows under the header that describe the columns, such as units or questions."""
    is_value_column, count = body[1:].is_value_column, 0
    is_text_column = ~is_value_column & body.is_word[1:].any(axis=0)
    for index in range(min(MAX_CAPTIONS, len(body) - 2)):
        row, is_label = body.text[index], is_value_column & body.is_word[index]
        recurs, labels = (body.text[index + 1 :] == row).any(axis=0), row[is_label]
        if body.is_value[index].any() or recurs[is_label].any():
            break
        is_blank = fullmatch(row, r"[-=+: ]*")  # a dash for "no unit", or a horizontal rule
        # A record with only "unknown" for its numbers still has a name, and uses plain words.
        has_no_name = is_blank[is_text_column].all() and (len(labels) or is_blank.all())
        word_count = fullmatch(labels, "[A-Za-z]+").sum()
        are_phrases = len({*labels}) == len(labels) > max(1, 2 * word_count)
        if has_no_name or (are_phrases and not recurs[~is_blank].any()):
            count = index + 1
    return count


def check_header(block: Block) -> list[Note]:
    """Raise InputError if the header reads like a record; return a note if it only might be one."""
    names, row = block.text[0], int(block.row_numbers[0])
    body = block[(block.text != names).any(axis=1)]
    is_suspect = body.is_value_column & (block.is_value | block.is_word)[0]
    if not is_suspect.any():
        is_suspect = (body.text == names).any(axis=0) & (names != "")
        if is_suspect.sum() <= (names != "").sum() / 2:
            return []
    elif block.is_word[0, is_suspect].any():
        return []
    # Years, doses and wavelengths are valid names, and they are in order.
    numbers = pd.to_numeric(pd.Series(names[is_suspect]), errors="coerce").dropna()
    if not (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing):
        raise InputError(
            f"Row {row} looks like data, with {quote(names[is_suspect][0])} for a name",
            f"use --no-header, or --header-row {row} if it isn't",
        )
    return [Note(NoteKind.AMBIGUOUS_HEADER, row=row, value=names[is_suspect][0])]
