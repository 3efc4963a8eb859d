"""Find the rows that are not records: totals, other statistics and footnotes.

A row counts as a statistic only if a record is unlikely to match so many digits by chance.
"""

from functools import cache
from itertools import islice, product

import numpy as np
import pandas as pd

from rfcore.table_io.column import TextColumn
from rfcore.table_io.header import Block
from rfcore.table_io.numbers import parse_numbers
from rfcore.table_io.strings import PROSE, fullmatch

MAX_FOOTER_ROWS, SAMPLE_ROW_COUNT, MAX_TESTED_CELLS = 10, 200, 2_000_000
MAX_PIVOT_ROWS = 100_000
LABEL_CHANCE = 0.01  # that a record has a label unlike those of the other records
MAX_FOOTER_CHANCE, MAX_SUBTOTAL_CHANCE, MAX_CHAIN_CHANCE = 1e-3, 0.02, 1e-5


def find_footnotes(rows: pd.DataFrame) -> list[int]:
    """Return the last rows that hold one text: prose, set apart, or without delimiters."""
    tail, width, footnotes = Block.from_rows(rows.tail(SAMPLE_ROW_COUNT)), rows.iloc[0].count(), []
    for index in range(len(tail) - 1, max(0, len(tail) - 1 - MAX_FOOTER_ROWS), -1):
        row, length, number = tail.text[index], tail.lengths[index], int(tail.row_numbers[index])
        cells, position = row[row != ""], np.argmax(row != "")
        if not len(cells):
            break
        # A sentence splits at its commas, but not into the cells of a record.
        is_split = length != width and (
            length <= width / 2 or ": " in cells[0] or not tail.is_value[index].any()
        )
        is_single = len(cells) < len(row) and len(cells) <= 1 + cells[0].endswith(":")
        is_set_apart = number - 1 not in tail.row_numbers or length == 1
        is_prose = fullmatch(np.array([",".join(cells)]), PROSE)[0]
        is_unique = (tail.text[:, position] == cells[0]).sum() == 1
        is_text = is_unique and not tail.is_value[index, position]
        if not ((is_split or is_single) and is_text and (is_set_apart or is_prose)):
            break
        footnotes.append(number)
    return footnotes


def find_statistics(rows: pd.DataFrame) -> dict[int, str]:
    """Map each row that is a statistic of other rows to that statistic's name."""
    positions = np.flatnonzero(Block.from_rows(rows.head(SAMPLE_ROW_COUNT)).is_value_column)
    positions = positions[-np.clip(MAX_TESTED_CELLS // len(rows), 4, 30) :]
    columns = {position: _parse_numbers(rows[position]) for position in positions}
    numbers = pd.DataFrame(columns, rows.index, dtype=float).dropna(axis="columns", how="all")
    if numbers.empty:
        return {}
    sums = dict[int, str]()
    # Each pass finds one level of nesting. A pivot table has each total above its block.
    while subtotals := _find_subtotals(numbers, rows) or (
        len(rows) <= MAX_PIVOT_ROWS and _find_subtotals(numbers[::-1], rows)
    ):
        sums |= dict.fromkeys(subtotals, "sum")
        numbers = numbers.drop(subtotals)
    return sums | _find_footer(numbers, rows.tail(2 * SAMPLE_ROW_COUNT + len(sums)))


def _find_footer(numbers: pd.DataFrame, rows: pd.DataFrame) -> dict[int, str]:
    """Return the most last rows of which each is a statistic of the records above them all."""
    values, index = np.asfortranarray(numbers), numbers.index
    get_label_chance = cache(lambda i: _get_label_chance(rows, [index[i]], index[:i]))
    for start in range(max(2, len(values) - MAX_FOOTER_ROWS), len(values)):
        footer = {}
        for i in reversed(range(start, len(values))):
            name = _name_statistic(values[i], values[:start], get_label_chance(i))
            # A record can be the extreme in every column.
            is_extreme = name in ("min", "max")
            if not name or (is_extreme and not Block.from_rows(rows.loc[[index[i]]]).is_word.any()):
                break
            footer[index[i]] = name
        else:
            return footer
    return {}


def _parse_numbers(text: pd.Series) -> np.ndarray:
    column = TextColumn(text)
    values = min(parse_numbers(column, None)[0].values(), key=lambda v: np.isnan(v).sum())
    return column.decode(values)


def _get_resolution(values: np.ndarray) -> np.ndarray:
    """Return the place value of each number's last digit: at most 1, and at least 1e-9."""
    scaled = np.nan_to_num(values)[..., None] * 10.0 ** np.arange(9)
    return 10.0 ** -(abs(scaled - scaled.round()) > 1e-12 * abs(scaled)).sum(axis=-1)


def _get_label_chance(rows: pd.DataFrame, candidates: list[int], records: pd.Index) -> float:
    """A label is evidence if no record has it, and it is blank, repeated, or among repeats."""
    block = Block.from_rows(rows.loc[[*candidates, *records[-SAMPLE_ROW_COUNT:]]])
    own, others, chance = block[: len(candidates)], block[len(candidates) :], 1.0
    for position in np.flatnonzero(~own.is_value.any(axis=0)):
        labels, cells = set(own.text[:, position]), set(others.text[:, position])
        is_regular = len(cells) <= len(others) / 2 or others.is_value[:, position].all()
        if labels.isdisjoint(cells):
            is_distinctive = is_regular or labels == {""} or len(labels) < len(own)
            chance = min(chance, LABEL_CHANCE if is_distinctive else 0.5)
    return chance


def _find_subtotals(numbers: pd.DataFrame, rows: pd.DataFrame) -> list[int]:
    """Return a chain of rows, each of which is the sum of the block since the previous one."""
    values, start = np.nan_to_num(numbers.to_numpy()), 0
    resolution = _get_resolution(values[:SAMPLE_ROW_COUNT]).min(axis=0)
    chain: dict[int, np.ndarray] = {}  # row number -> each column's chance of matching
    while True:
        # Short windows come first, to keep the search linear. Outer totals may follow a subtotal.
        for window, offset in product([500, 20_000, len(values)], range(3 if chain else 1)):
            if match := _match_sum(values[start + offset :][:window], resolution):
                index, chances = start + offset + match[0], match[1]
                pair = [*islice(reversed(chain), 1), numbers.index[index]]
                # A small sum needs a label like the previous total's.
                if (
                    chances.prod() < MAX_SUBTOTAL_CHANCE
                    or _get_label_chance(rows, pair, numbers.index[start + offset : index])
                    == LABEL_CHANCE
                ):
                    chain[pair[-1]], start = chances, index + 1
                    break
        else:
            break
    if not chain:
        return []
    totals, records = numbers.loc[list(chain)], numbers.drop(list(chain))
    is_common = totals.apply(lambda sums: sums.isin(records[sums.name]))
    chances = np.where(is_common, 1, list(chain.values())).prod(axis=1) * numbers.shape[1]
    chance = chances.clip(max=1).prod() * _get_label_chance(rows, list(chain)[:9], records.index)
    return list(chain) if chance < MAX_CHAIN_CHANCE else []


def _match_sum(values: np.ndarray, resolution: np.ndarray) -> tuple[int, np.ndarray] | None:
    """Return the row that best equals the sum of all rows before it, and each column's chance."""
    terms, candidates = values[:-1], values[1:]
    indices = np.flatnonzero((abs(candidates) >= np.maximum.accumulate(abs(terms))).any(axis=1))
    terms = terms[: indices.max(initial=0) + 1]
    term_counts, sums, magnitudes = (
        array.cumsum(axis=0)[indices] for array in (terms != 0, terms, abs(terms))
    )
    tolerance = resolution / 2 * (1 + np.sqrt(term_counts) * (resolution < 1))  # terms are rounded
    is_sum = (abs(candidates[indices] - sums) <= tolerance) & (abs(sums) > 2 * tolerance)
    chances = np.where(is_sum & (term_counts > 2), 2 * tolerance / abs(sums).clip(1e-9), 1)
    # Terms that cancel, such as yearly changes, return to earlier sums to the last digit.
    chances = chances.clip(np.where(abs(sums) < magnitudes / 2, LABEL_CHANCE, 0))
    best = min(np.flatnonzero(is_sum.any(axis=1)), key=lambda i: chances[i].prod(), default=None)
    return None if best is None else (indices[best] + 1, chances[best])


def _name_statistic(row: np.ndarray, records: np.ndarray, label_chance: float) -> str | None:
    """Return the statistic of `records` that the numbers in `row` equal once rounded, if any."""
    is_filled, resolution = ~np.isnan(row), _get_resolution(row)
    sample = records[-SAMPLE_ROW_COUNT:]
    if (sample == row)[:, is_filled].all(axis=1).any():
        return None
    # Far above every record, a sum may be approximate: some terms may be suppressed or rounded.
    if (is_large := abs(row) > 2 * np.fmax.reduce(abs(sample))).any():
        is_sum = is_large & (abs(row - np.nansum(records, axis=0)) <= 0.02 * abs(row))
        if is_sum.sum() >= min(is_filled.sum(), 1 if label_chance == LABEL_CHANCE else 2):
            return "sum"
    chances = (resolution / pd.DataFrame(sample).std()).clip(upper=1).fillna(1).to_numpy()
    for name in ["mean", "std", "median", "min", "max", "count"] if label_chance < 1 else ["mean"]:
        is_match = abs(row - pd.DataFrame(records, copy=False).agg(name).array) <= resolution / 2
        is_whole_row = is_match.sum() == is_filled.sum() > 1
        is_match &= ~(sample == row).any(axis=0) if name == "mean" else is_whole_row
        is_plausible = label_chance == LABEL_CHANCE or 2 * is_match.sum() >= is_filled.sum()
        if is_plausible and chances[is_match].prod() * label_chance < MAX_FOOTER_CHANCE:
            return name
    return None
