"""Read a table from a file, and infer the type of each column from its values.

files.py   file -> Grid of strings, with delimited.py and typed_files.py
layout.py  Grid -> Cells (named columns), with header.py and totals.py
table.py   Cells -> typed Table, with inference.py and parsing.py, which `fit` also uses

The saved ColumnType is the contract: a new cell's value depends only on it and on that cell.
Conflicting evidence raises InputError. Whatever is skipped, merged or assumed becomes a Note.
"""

lazy from rfcore.table_io.cells import Cells, Layout
lazy from rfcore.table_io.column import ColumnType
lazy from rfcore.table_io.layout import read_cells, read_header
lazy from rfcore.table_io.notes import Note, NoteKind, format_notes
lazy from rfcore.table_io.options import InputError, ReadOptions
lazy from rfcore.table_io.table import Table, apply_types, infer_types

__all__ = [
    "Cells",
    "ColumnType",
    "InputError",
    "Layout",
    "Note",
    "NoteKind",
    "ReadOptions",
    "Table",
    "apply_types",
    "format_notes",
    "infer_types",
    "read_cells",
    "read_header",
]
