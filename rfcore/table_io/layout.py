"""Find the table in a grid, among the titles, captions, totals and footnotes around it."""

from pathlib import Path

import numpy as np
import pandas as pd

from rfcore._formatting import format_list
from rfcore.table_io import header as headers
from rfcore.table_io.cells import TOP_ROW_COUNT, Cells, Grid, Layout
from rfcore.table_io.files import read_grid
from rfcore.table_io.header import Block, Header, check_header, make_unique
from rfcore.table_io.notes import Note, NoteKind
from rfcore.table_io.options import InputError, ReadOptions
from rfcore.table_io.strings import get_name_key, trim_cells, trim_column
from rfcore.table_io.totals import find_footnotes, find_statistics


def read_header(path: str | Path, options: ReadOptions, saved: Layout | None = None) -> Cells:
    """Parse only the first rows, so that a wrong column name is refused early."""
    max_rows = 2 * TOP_ROW_COUNT + (options.header_row or 0) + (options.skip_rows or 0)
    grid = read_grid(Path(path), options, saved or Layout([]), max_rows)
    _, rows, layout = _split_header(grid, options, saved)
    return _name_columns(grid, rows, layout, options, [])


def read_cells(
    path: str | Path, options: ReadOptions | None = None, saved: Layout | None = None
) -> Cells:
    """Read the table in a file. With a model's `saved` layout, every row is kept for scoring."""
    options, footnotes = options or ReadOptions(), []
    grid = read_grid(Path(path), options, saved or Layout([]), None)
    (names, header_rows), rows, layout = _split_header(grid, options, saved)
    for number in [] if saved else header_rows:
        if (is_repeat := _match_rows(rows, grid.text.loc[number].fillna(""))).any():
            detail = format_list(rows.index[is_repeat], 5)
            grid.notes.append(Note(NoteKind.REPEATED_HEADER, detail=detail))
            rows = rows[~is_repeat]
    if rows.empty:
        raise InputError("The table has a header but no rows.")
    if grid.names is None:
        footnotes = find_footnotes(rows)
        body = rows.iloc[: len(rows) - len(footnotes)]
        if grid.delimiter:
            _check_row_lengths(body, names)
        reasons = {row: f"the {name} of other rows" for row, name in find_statistics(body).items()}
        reasons |= dict.fromkeys(footnotes, "a note")
        kind = NoteKind.SCORED_ROW if saved else NoteKind.SKIPPED_ROW
        grid.notes += [Note(kind, row=int(row), detail=reasons[row]) for row in sorted(reasons)]
        rows = rows.drop(list(reasons)) if reasons and not saved else rows
    named = {position for position, name in enumerate(names) if name}
    rows = rows[[p for p in rows if p in named or rows[p].fillna("").ne("").any()]]
    return _name_columns(grid, rows, layout, options, footnotes)


def _name_columns(
    grid: Grid, rows: pd.DataFrame, layout: Layout, options: ReadOptions, footnotes: list[int]
) -> Cells:
    names = {position: layout.names[position] for position in rows}
    storage = {name: grid.storage[p] for p, name in names.items() if p in grid.storage}
    layout = Layout(list(names.values()), layout.captions, layout.has_row_names, grid.code_page)
    text = rows.fillna("").rename(columns=names)
    return Cells(text, storage, layout, options, grid.delimiter, grid.notes, footnotes)


def _split_header(
    grid: Grid, options: ReadOptions, saved: Layout | None
) -> tuple[Header, pd.DataFrame, Layout]:
    """Return the header and the rows under it, and append notes to `grid`."""
    rows = grid.text = grid.text.apply(trim_column)
    if grid.names is not None:
        if options.no_header or options.header_row or options.skip_rows:
            raise InputError("A Parquet file names its own columns: it takes no header options.")
        names = trim_cells(np.array(grid.names, object)).to_pylist()
        return (names, []), rows, Layout(make_unique(names))
    if (is_empty := _match_rows(rows, pd.Series("", rows.columns))).all():
        raise InputError("The table is empty.")
    if saved and rows.shape[1] == 1:  # under a single name, an empty line is a missing value
        is_empty[is_empty.argmin() :] = False
    if count := int((~np.trim_zeros(~is_empty)).sum()):
        grid.notes.append(Note(NoteKind.EMPTY_ROWS, count=count))
    rows = rows[~is_empty] if is_empty.any() else rows

    names, numbers = _select_header(rows, options, saved)
    if numbers and numbers[0] != rows.index[0]:
        grid.notes.append(Note(NoteKind.TITLE, row=int(numbers[0])))
    if len(numbers) > 1:
        grid.notes.append(Note(NoteKind.TWO_ROW_HEADER, detail=format_list(numbers)))
    rows = rows.loc[max(numbers, default=0) + 1 :]
    body, width = Block.from_rows(rows.head(TOP_ROW_COUNT)), len(names)
    # R's write.table writes one cell more in each row than in the header.
    has_row_names = bool(len(body) and (body.lengths == width + 1).all()) and (
        saved.has_row_names
        if saved
        else len({*body.text[:, 0]}) == len(body) > 1 and any(body.text[:, width])
    )
    if has_row_names:
        names = ["", *names]
        grid.notes.append(Note(NoteKind.ROW_NAMES))
    elif len(numbers) == 1 and not (saved or options.header_row):
        grid.notes += check_header(Block.from_rows(grid.text.loc[numbers[0] :].head(TOP_ROW_COUNT)))

    columns = make_unique(names + [""] * (rows.shape[1] - len(names)))
    captions = [dict(zip(columns, row, strict=True)) for row in body.text[: headers.MAX_CAPTIONS]]
    if options.skip_rows is not None:
        count = len(rows.loc[: max(numbers, default=0) + options.skip_rows])
    elif saved:
        count = _count_saved_captions(captions, saved)
    else:
        count = headers.count_captions(body) if numbers else 0
    if count:
        grid.notes.append(Note(NoteKind.CAPTIONS, detail=format_list(rows.index[:count], 5)))
    return (names, numbers), rows.iloc[count:], Layout(columns, captions[:count], has_row_names)


def _select_header(rows: pd.DataFrame, options: ReadOptions, saved: Layout | None) -> Header:
    if options.no_header:
        lengths = Block.from_rows(rows.iloc[options.skip_rows or 0 :].head(TOP_ROW_COUNT)).lengths
        width = int(np.ceil(np.median(lengths))) if len(lengths) else 0
        return [f"column {position + 1}" for position in range(width)], []
    if options.header_row is None:
        top = Block.from_rows(rows.head(TOP_ROW_COUNT))
        return headers.find_header(top, saved.names if saved else [])
    if options.header_row not in rows.index:
        raise InputError(f"Row {options.header_row} is empty, so it can't be the header.")
    return headers.read_one_row(Block.from_rows(rows.loc[[options.header_row]]))


def _count_saved_captions(first_rows: list[dict[str, str]], saved: Layout) -> int:
    """Count the first rows that repeat the training file's captions in the model's columns."""
    keys = list(map(get_name_key, saved.names))
    for index, pair in enumerate(zip(saved.captions, first_rows, strict=False)):
        old, new = ({get_name_key(name): cell for name, cell in row.items()} for row in pair)
        if any(old.get(key) != new.get(key) for key in keys):
            return index
    return min(len(saved.captions), len(first_rows))


def _match_rows(rows: pd.DataFrame, cells: pd.Series) -> np.ndarray:
    is_match = np.ones(len(rows), bool)
    for position, cell in cells.items():
        if is_match.any():
            is_match &= rows[position].fillna("").eq(cell).to_numpy()
    return is_match


def _check_row_lengths(rows: pd.DataFrame, names: list[str]) -> None:
    """In a row that is too long or too short, values may have shifted to other columns."""
    if (is_long := rows.iloc[:, len(names) :].fillna("").ne("").any(axis="columns")).any():
        raise InputError(
            f"Row {is_long.idxmax()} has more cells than the table's {len(names)}",
            "quote any value that holds the delimiter, name every column, or set --header-row",
        )
    width = max((position + 1 for position, name in enumerate(names) if name), default=1)
    last_record = rows[min(1, width - 1)].last_valid_index() or 0  # a single cell can't shift
    if (is_short := rows[width - 1].isna().loc[:last_record]).any():
        raise InputError(
            f"Row {is_short.idxmax()} has {rows.loc[is_short.idxmax()].count()} of the table's "
            f"{width} cells, and it isn't clear which are missing",
            "add a delimiter for each, remove the row, or set --header-row",
        )
