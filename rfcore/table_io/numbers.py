"""Parse numbers with separators and affixes: 1,234.5, 1.234,5, $12, 12 kg, 12%, (12), 12-, 19M."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rfcore.table_io.column import ColumnType, Kind, TextColumn
from rfcore.table_io.strings import BOOLEANS, extract_groups, fullmatch, has_only_bytes

DIGITS = r"(?:\d(?:[\d.,' ]*\d)?[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?"
# A letter attached before digits makes a code, as in E11.9, and a math symbol a bound, as in ≤5.
PREFIX = r"(?:(?:[A-Z]{0,3}\p{Sc}|[A-Z]{3}|%|[^\x00-\x7f\p{Sm}]|[A-Za-z\x80-\x{4ff}]{1,3}\.? ) ?)?"
UNIT_WORD = r"[A-Za-z$%\x80-\x{ffff}][A-Za-z$%./\x80-\x{ffff}]{0,7}[23]?"  # \pL compiles slowly
SUFFIX = rf"(?: *{UNIT_WORD}(?: {UNIT_WORD})?)?"
# A cell with 0 in place of its digits. Before a letter, as in 1-Jan, a hyphen is not a minus.
TEMPLATE = (
    rf"{PREFIX}(?:[-+]?{PREFIX}0{SUFFIX}|\({PREFIX}0(?:{SUFFIX}\)|\){SUFFIX})"
    r"|0-(?: ?[%\p{Sc}]| [A-Z]{3})?)"
)
ACCOUNTING_ZERO = r"([A-Z]{0,3}\p{Sc}|[A-Z]{3} ) *-|- *(\p{Sc}| [A-Z]{3})"
MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "B": 1e9, "T": 1e12}
SEPARATORS = {"point": (".", "[,' ]"), "comma": (",", "[.' ]")}  # decimal and thousands


class Affix(NamedTuple):
    prefix: str = ""
    suffix: str = ""
    sign: float = 1  # NaN if the cell is not a number
    is_flag: bool = False


def parse_numbers(
    column: TextColumn, column_type: ColumnType | None
) -> tuple[dict[str, np.ndarray], ColumnType]:
    """Return the values under each decimal mark, and the type, which is inferred if None."""
    cells = column.ascii_cells
    with suppress(pa.ArrowInvalid):  # fast path: an early 1.5 rules out the decimal comma
        is_point = column_type is None and fullmatch(cells[:99], r".*\.(\d\d?|\d{4,})").any()
        if is_point and column.storage.numbers is None and has_only_bytes(cells, "-", "9"):
            numbers = np.asarray(cells.cast(pa.float64()))
            return {"point": numbers, "comma": numbers * np.nan}, ColumnType(Kind.NUMBER)
    if column_type and not has_only_bytes(cells, " ", "9"):  # one file's TRUE is another's 1
        for word, digit in BOOLEANS.items():
            cells = pc.if_else(fullmatch(cells, f"(?i:{word})"), digit, cells)
    values, affixes, affix_codes = _split_affixes(cells)
    if (stored := column.storage.numbers) is not None:
        numbers = np.full(len(column.cells) + 1, np.nan)
        numbers[column.codes] = stored.reindex(column.rows)
        is_stored = np.isfinite(numbers := numbers[:-1])
        affix_codes[is_stored] = 0
        values = {mark: np.where(is_stored, numbers, values[mark]) for mark in values}
    if len(affixes) == 1 and not (column_type and column_type.unit):
        return values, column_type or ColumnType(Kind.NUMBER)
    if column_type is None:
        counts = column.counts * ~np.isnan(np.fmin(*values.values()))
        column_type = _infer_unit(affixes, affix_codes, counts)
        if fullmatch(cells, r"\d{3,} ?B").any():  # 512B beside 2K is in bytes
            column_type = replace(column_type, has_multipliers=False)
    scales = np.array([_get_scale(affix, column_type) for affix in affixes])[affix_codes]
    values = {mark: values[mark] * scales for mark in values}
    is_percent = np.array(["%" in affix[:2] for affix in affixes])[affix_codes]
    for numbers in values.values():  # rounding gives 53.8% and 0.538 the same bits
        if column_type.unit == "%":
            # A bare number is a fraction if it is nearer the training values than 100 times them.
            limit = 10 * max(map(abs, column_type.value_range), default=0)
            fractions = np.where(abs(numbers) <= limit, (numbers * 100).round(10), np.nan)
            numbers[:] = np.where(is_percent, numbers, fractions) / 100
        else:
            numbers[is_percent] = (numbers[is_percent] / 100).round(14)
    return values, column_type


def _split_affixes(cells: pa.Array) -> tuple[dict[str, np.ndarray], list[Affix], np.ndarray]:
    """Return the digits' values, the distinct affixes (the empty one first), and each cell's."""
    affixes, affix_codes = {Affix(): 0}, np.zeros(len(cells), int)
    with suppress(pa.ArrowInvalid):  # fast path for a column of plain numbers
        if has_only_bytes(cells, "-", "9"):
            return dict(zip(SEPARATORS, _parse_plain(cells), strict=True)), [Affix()], affix_codes
    is_plain = fullmatch(cells, r"-?\d{1,99}(?:[.,]\d+)?")
    values = {mark: np.full(len(cells), np.nan) for mark in SEPARATORS}
    plain = cells.filter(is_plain)
    has_comma = np.asarray(pc.match_substring(plain, ","))
    pair = _parse_plain(pc.replace_substring(plain, ",", "."))
    values["point"][is_plain], values["comma"][is_plain] = np.where(has_comma, pair[::-1], pair)
    if not is_plain.all():
        others = cells.filter(~is_plain)
        others = pc.replace_substring_regex(others, f"^(?:{ACCOUNTING_ZERO})$", r"\10\2")
        before, digits, after = extract_groups(others, rf"(?P<a>\D*?)(?P<b>{DIGITS})(?P<c>.*)")
        for mark, separators in SEPARATORS.items():
            values[mark][~is_plain] = _parse_digits(digits, *separators)
        templates = pd.Series(before, dtype="str") + "0" + pd.Series(after, dtype="str")
        codes, distinct = templates.where(fullmatch(templates, TEMPLATE), "").factorize()
        indices = [affixes.setdefault(_parse_affix(text), len(affixes)) for text in distinct]
        affix_codes[~is_plain] = np.array(indices)[codes]
    return values, list(affixes), affix_codes


def _parse_plain(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of cells such as -1.234, with the point as decimals and as thousands."""
    as_decimal = np.asarray(cells.cast(pa.float64()))
    mark_offsets = np.asarray(pc.find_substring(cells, "."))
    decimal_counts = np.asarray(pc.binary_length(cells)) - mark_offsets - 1
    as_thousands = np.where(mark_offsets < 0, as_decimal, np.nan)
    indices = np.flatnonzero((decimal_counts == 3) & (mark_offsets >= 0))
    values = as_decimal[indices]
    digit_counts = (mark_offsets[indices] - (values < 0)).clip(max=4)
    is_grouped = abs(values) >= np.array([1, 1, 10, 100, np.inf])[digit_counts]  # not 01.234
    as_thousands[indices] = np.where(is_grouped, np.round(values * 1000), np.nan)
    return as_decimal, as_thousands


def _parse_digits(digits: pa.Array, mark: str, separator: str) -> np.ndarray:
    grouped = rf"[1-9]\d{{0,2}}(?:{separator}\d{{2,3}})*{separator}\d{{3}}"  # India groups by two
    number = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    digits = pc.if_else(fullmatch(digits, number), digits, None)
    plain = pc.replace_substring(pc.replace_substring_regex(digits, separator, ""), mark, ".")
    values = np.asarray(plain.cast(pa.float64()))
    return np.where(np.isinf(values), np.nan, values)


def _parse_affix(template: str) -> Affix:
    if not template:
        return Affix(sign=np.nan)
    prefix, suffix = re.sub(r"[-+(). ]", "", template).split("0")
    is_flag = re.fullmatch(r"-?0 [a-z]{1,3}", template) is not None
    return Affix(prefix, suffix, -1 if re.search(r"[-(]", template) else 1, is_flag)


def _is_currency(unit: str) -> bool:
    """A currency is often omitted from some cells. Any other unit could change the meaning."""
    return "Sc" in map(unicodedata.category, unit) or re.fullmatch("[A-Z]{3}", unit) is not None


def _infer_unit(affixes: list[Affix], affix_codes: np.ndarray, counts: np.ndarray) -> ColumnType:
    """The unit is the commonest affix, or the commonest currency if there is one."""
    totals = zip(affixes, np.bincount(affix_codes, counts, len(affixes)), strict=True)
    row_counts = {affix: count for affix, count in totals if count and not np.isnan(affix.sign)}
    suffixes = {affix.suffix for affix in row_counts}
    is_mixed = len(suffixes) > 1 and suffixes <= {"", *MULTIPLIERS}
    has_multipliers = is_mixed and bool(suffixes & {*"kKM"})
    units = Counter[str]()
    for affix, count in row_counts.items():
        units[affix.prefix + ("" if has_multipliers else affix.suffix)] += int(count)
    unit = max(units, key=lambda unit: (_is_currency(unit), units[unit]), default="")
    has_flags = not (unit or is_mixed) and any(a.is_flag and len(a.suffix) == 1 for a in row_counts)
    return ColumnType(Kind.NUMBER, unit, has_multipliers=has_multipliers, has_flags=has_flags)


def _get_scale(affix: Affix, column_type: ColumnType) -> float:
    """Return the factor for the digits of a cell with `affix`, or NaN if its unit conflicts."""
    unit, expected, scale = affix.prefix + affix.suffix, column_type.unit, affix.sign
    if column_type.has_multipliers and affix.suffix in MULTIPLIERS:
        unit, scale = affix.prefix, scale * MULTIPLIERS[affix.suffix]
    elif column_type.has_flags and affix.is_flag:
        unit = ""
    if unit == expected or ("" in (unit, expected) and _is_currency(unit + expected)):
        return scale
    # New rows may come from a spreadsheet, which stores 12 kg as 12 and 30% as 0.3, or vice versa.
    magnitude = max(map(abs, column_type.value_range), default=np.nan)
    is_equivalent = magnitude <= 1 if (unit, expected) == ("%", "") else not unit and magnitude >= 0
    return scale if is_equivalent else np.nan
