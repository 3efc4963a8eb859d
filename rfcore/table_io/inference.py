"""Infer from a column's strings whether it holds numbers, dates, times or labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rfcore.table_io.column import ColumnType, Kind, TextColumn
from rfcore.table_io.dates import DATE, ZONED_DATE, infer_first_year
from rfcore.table_io.notes import NoteKind
from rfcore.table_io.options import quote
from rfcore.table_io.parsing import OPTION_NAMES, FileContext, ParsedColumn
from rfcore.table_io.sentinels import find_sentinels
from rfcore.table_io.strings import MISSING_MARKER, NO_VALUE, fullmatch

FEW_VALUES = 10  # so few distinct values lose little as levels
MAX_CODE_COUNT = 50_000  # more decimals than this are measurements, however they are padded
PADDED_CODE = r"0+[1-9](?:\d*|\.(?:19|20)\d\d)"  # 01 beside 01.1, or a week such as 01.2018
CODE = r"[A-Z]|\d+[a-z]|[^a-z]*(?:[A-Z][^a-z]*\d|\d[^a-z]*[A-Z])[^a-z]*"  # X, 207a or PC 17599


def infer_column_type(
    column: TextColumn, context: FileContext, is_numeric: bool = False
) -> tuple[ColumnType, pd.Series] | None:
    """Return the type and the values, or None for labels, which `is_numeric` rules out."""
    parsed = _parse_best_kind(column, context)
    if not is_numeric and (parsed is None or _is_label_column(parsed)):
        return None
    parsed = parsed or ParsedColumn(column, Kind.NUMBER, context)
    convention = _select_convention(parsed)
    result = parsed.convert(convention, "--missing, --categorical or --drop")
    values = parsed.get_values(convention)
    filled = values if parsed.is_parsed.all() else values[parsed.is_parsed]
    column_type = replace(
        parsed.type,
        convention=convention,
        option=context.get_option(parsed.kind),
        missing_codes=column.missing_codes,
        value_range=np.array([filled.min(), filled.max()], float).tolist() if len(filled) else [],
    )
    if parsed.kind == Kind.DATE:
        column_type = _describe_dates(parsed, filled, column_type)
    for sentinel in find_sentinels(values, column.counts) if parsed.kind == Kind.NUMBER else []:
        code = f"{column.name}={sentinel * (100 if column_type.unit == '%' else 1):.10g}"
        column.add_note(NoteKind.SUSPECTED_CODE, values == sentinel, quote(code))
    return column_type, result


def _describe_dates(parsed: ParsedColumn, dates: np.ndarray, column_type: ColumnType) -> ColumnType:
    """Add the century and the presence of a time zone to `column_type`."""
    column, years = parsed.column, dates.astype("M8[Y]").astype(int) + 1970
    short_years = years[parsed.has_short_year[parsed.is_parsed]]
    start = infer_first_year(short_years) if len(short_years) else int(np.median(years)) - 50
    first_year = parsed.context.options.first_year or start
    is_zoned = fullmatch(column.ascii_cells, ZONED_DATE)[parsed.is_parsed]
    has_time_zone = bool(is_zoned[0]) if is_zoned.all() == is_zoned.any() else None
    if column.storage.numbers is not None:  # a spreadsheet
        is_text = parsed.is_parsed & ~fullmatch(column.cells, r"\d{4}-.*")
        counts = column.count_rows(is_text), column.count_rows(parsed.is_parsed)
        if counts[0] < counts[1]:
            column.add_note(NoteKind.TEXT_DATES, is_text, "{:,} of {:,}".format(*counts))
    return replace(column_type, first_year=first_year, has_time_zone=has_time_zone)


def _parse_best_kind(column: TextColumn, context: FileContext) -> ParsedColumn | None:
    """Return the parse that reads the most rows, or None if none reads any."""
    if all(fullmatch(cells, NO_VALUE).all() for cells in (column.cells[:1], column.cells)):
        return None
    # 10.2018 is a number, unless 09.2018 stands beside it.
    is_date = fullmatch(column.cells[:99], DATE) & ~fullmatch(column.cells[:99], r"1\d\.\d+")
    likely_kinds = [Kind.DATE] if is_date.any() else []
    attempts = []
    for kind in dict.fromkeys([*likely_kinds, Kind.NUMBER, Kind.DATE, Kind.TIME]):
        attempts.append(parsed := ParsedColumn(column, kind, context))
        if column.count_rows(parsed.is_invalid) < column.count_rows(parsed.is_parsed):
            break
    best = max(attempts, key=lambda attempt: column.count_rows(attempt.is_parsed))
    return best if best.is_parsed.any() else None


def _is_label_column(parsed: ParsedColumn) -> bool:
    """Return whether the parse is wrong for the column, and note why unless that is obvious."""
    column, unit = parsed.column, parsed.type.unit
    is_text = ~parsed.is_parsed & ~parsed.match_unparsed(MISSING_MARKER)
    if is_text.any() and not _has_sporadic_parse_errors(parsed, is_text):
        is_mostly_text = column.count_rows(is_text) > 3 * column.count_rows(parsed.is_parsed)
        if not (is_mostly_text or (unit and parsed.is_parsed.sum() <= FEW_VALUES)):
            detail = f"isn't a {parsed.kind}{unit and f' in {unit}'}"
            hint = "" if parsed.is_invalid.any() else "; --numeric reads it as missing"
            column.add_note(NoteKind.READ_AS_LABELS, is_text, detail + hint)
        return True
    if column.storage.is_text:
        detail = "looks like a value but the file stores it as text; see --numeric"
        column.add_note(NoteKind.READ_AS_LABELS, parsed.is_parsed, detail)
        return True
    if parsed.kind == Kind.NUMBER and not unit:
        return _has_lossy_numbers(parsed)
    cells = column.ascii_cells.filter(parsed.is_parsed)
    if parsed.kind == Kind.DATE and fullmatch(cells, r"\d{4}[-/]\d\d").all():  # seasons: 2011-12
        return all((int(cell[:4]) + 1) % 100 == int(cell[5:]) for cell in cells.to_pylist())
    # A word before an integer names a thing, as in Lot 12, unless it is like USD 12.
    is_name = fullmatch(cells, r"(?:\pL{2,}|[A-Za-z])\.? ?-?\d+") & ~fullmatch(cells, "[A-Z]{3} .*")
    return bool(unit and is_name.all())


def _has_sporadic_parse_errors(parsed: ParsedColumn, is_text: np.ndarray) -> bool:
    """Return whether `is_text` marks remarks among values, rather than levels among labels."""
    column, text_count = parsed.column, parsed.column.count_rows(is_text)
    row_count = text_count + column.count_rows(parsed.is_parsed)
    distinct = np.unique(parsed.any_value[parsed.is_parsed])
    if len(distinct) <= FEW_VALUES:  # as in 0, 1, 2, 3+
        return text_count <= max(1, 0.01 * row_count) and text_count < row_count / 2
    is_code = parsed.match_unparsed(CODE)
    # A typing error is not repeated, and a single letter can stand for a missing value.
    is_level = is_code & np.where(parsed.is_invalid, column.counts > 1, is_code.sum() > 1)
    if is_level[is_text].all() or column.count_rows(is_code & parsed.is_invalid) > 0.1 * row_count:
        return False
    has_few_remarks = is_text.sum() <= 3 and column.count_rows(parsed.is_invalid) <= row_count / 10
    return text_count < row_count / 2 or (has_few_remarks and len(distinct) > 2 * FEW_VALUES)


def _has_lossy_numbers(parsed: ParsedColumn) -> bool:
    """Return whether numbers would drop part of a cell. Raise if they may be numbers regardless."""
    column, cells, context = parsed.column, parsed.column.ascii_cells, parsed.context
    is_lossy, is_clear = np.zeros(len(cells), bool), parsed.is_parsed.sum() <= 2 * FEW_VALUES
    integer = r"\d+(?:-|E\d+)?"
    if all(fullmatch(cells[:n].filter(parsed.is_parsed[:n]), integer).all() for n in (99, None)):
        is_lossy = fullmatch(cells, r"0+[1-9].*|\d+-|\d\d+E\d+")
        is_lossy |= (abs(parsed.any_value) >= 2**53) & fullmatch(cells, r"\d+")
        is_clear |= len(pc.binary_length(cells.filter(parsed.is_parsed)).unique()) == 1
        is_clear |= column.count_rows(is_lossy) > column.count_rows(parsed.is_parsed) / 2
    elif len(cells) > MAX_CODE_COUNT:
        return False
    elif fullmatch(cells.filter(pc.starts_with(cells, "0")), PADDED_CODE).any():
        is_lossy = fullmatch(cells, r"0+[1-9].*")
    elif fullmatch(cells.filter(pc.ends_with(cells, "0")), r"\d+[.,]\d+0").any():  # 3.1 and 3.10
        is_decimal = fullmatch(cells, r"\d+[.,]\d+")
        spellings = pd.Series(cells.filter(is_decimal), dtype="str")
        keys, lengths = spellings.str.rstrip("0"), spellings.str.len()
        if is_clear:  # no number format writes both 3.9 and 3.10
            keys = keys.str.replace(r"^([1-9]\d*)\.[1-9]$", r"\1", regex=True)
        is_lossy[is_decimal] = lengths > lengths.groupby(keys).transform("min")
    if parsed.find_conflicts("point").any() and not (is_lossy.any() or context.options.decimal):
        is_list = fullmatch(cells, r"[1-9]\d?,[1-9]\d?")  # 1, 2 and "1,3"
        others = {v for k, v in context.get_conventions(Kind.NUMBER).items() if k != column.name}
        expects_comma = "comma" in others if others else context.delimiter == ";"
        items = ",".join(cells.filter(is_list).to_pylist()).split(",")
        if not expects_comma and {*items} & {*cells.to_pylist()}:
            is_lossy = is_list & (is_clear or (context.delimiter == "," and is_list.mean() < 0.25))
    is_clear |= fullmatch(cells.filter(is_lossy), "0+[1-9].*").sum() > FEW_VALUES
    if not is_clear:
        problem = "would change as a number, so the column may hold numbers or codes"
        column.reject_cells(is_lossy, problem, "use --numeric or --categorical")
    column.add_note(NoteKind.READ_AS_LABELS, is_lossy, "would change as a number; see --numeric")
    return bool(is_lossy.any())


def _select_convention(parsed: ParsedColumn) -> str | None:
    """Use the column's own cells, then the option, then the file. None if no cell depends on it."""
    column, option = parsed.column, parsed.context.get_option(parsed.kind)
    if parsed.kind == Kind.TIME:  # 59:30 beside 1:02:03 is minutes and seconds, as in a race
        is_ambiguous = parsed.find_ambiguous(parsed.values)
        longest = parsed.values["hours"][is_ambiguous].max(initial=0)
        is_race = 24 < longest < 60 and fullmatch(column.cells, ".*:.*:.*").any()
        convention = "minutes" if is_race else "hours"
        parsed.add_example(NoteKind.ASSUMED_CONVENTION, is_ambiguous, convention, " hours")
        return convention
    if option and not parsed.find_conflicts(option).any():
        return option
    best, *ties = conventions = parsed.list_best_conventions()
    problem = f"is not {best}, so the column writes {parsed.kind}s in two ways"
    remedy = f"no {OPTION_NAMES[parsed.kind]} fits, so correct it, or use --categorical or --drop"
    column.reject_cells(parsed.find_conflicts(best), problem, remedy)
    if option and not ties:
        detail = f"{best}, since its values can't all be {option}"
        column.add_note(NoteKind.OTHER_CONVENTION, parsed.is_parsed, detail)
    for name in conventions if ties and parsed.kind == Kind.DATE else []:
        # The first of each month, rather than 1 to 12 January of several years.
        days = np.unique(parsed.values[name][parsed.is_parsed].astype("M8[D]"))
        is_ambiguous = parsed.find_ambiguous(conventions)
        if len(days) > 12 and (days == days.astype("M8[M]")).all() and is_ambiguous.any():
            parsed.add_example(NoteKind.ASSUMED_CONVENTION, is_ambiguous, name, " (--dates)")
            return name
    return parsed.break_tie(conventions) if ties else best
