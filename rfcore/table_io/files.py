"""Read a file into a Grid. The suffix gives the compression, and the content gives the format."""

import io
import re
import sys
import zipfile
from compression import bz2, gzip, lzma, zstd
from pathlib import Path
from typing import IO

import chardet
from chardet.registry import lookup_encoding

from rfcore.table_io import cells
from rfcore.table_io.cells import Grid, Layout, check_size
from rfcore.table_io.delimited import read_delimited
from rfcore.table_io.notes import Note, NoteKind
from rfcore.table_io.options import InputError, ReadOptions
lazy from rfcore.table_io.typed_files import read_parquet, read_workbook

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5"]
DECOMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _open_file(path: Path) -> IO[bytes]:
    if (suffix := path.suffix.lower()) != ".zip":
        return DECOMPRESSORS.get(suffix, io).open(path, "rb")
    with zipfile.ZipFile(path) as archive:  # macOS adds a hidden member for each file
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]
        if len(names) != 1:
            raise InputError(f"{path.name} holds {len(names)} files", "extract the table")
        return archive.open(names[0])


def read_grid(path: Path, options: ReadOptions, saved: Layout, max_rows: int | None) -> Grid:
    if not path.exists():
        raise InputError(f"There is no file at {path}.")
    try:
        if path.suffix.lower() in (".parquet", ".pq") or path.is_dir():
            return read_parquet(path, max_rows)
        with _open_file(path) as file:
            data = file.read(cells.MAX_BYTES + 1)
        check_size(len(data))
        if data.startswith(WORKBOOK_SIGNATURES):
            return read_workbook(data, options.sheet, max_rows)
        data, code_page, notes = _convert_to_utf8(data, options.encoding, saved.code_page)
        text, delimiter = read_delimited(data, options.delimiter, saved.names, max_rows)
        return Grid(text, delimiter, code_page, notes=notes)
    except InputError, KeyboardInterrupt:
        raise
    except BaseException as error:  # damage raises anything in a library, even a Rust panic
        raise InputError(f"{path.name} can't be read: {' '.join(str(error).split())}") from error


def _convert_to_utf8(
    data: bytes, encoding: str | None, saved_code_page: str | None
) -> tuple[bytes, str | None, list[Note]]:
    """Also return the code page, or None for Unicode, and a note if it was a guess."""
    pages = [saved_code_page] if saved_code_page else CODE_PAGES
    codec = (
        encoding
        or chardet.detect(
            data,
            max_bytes=sys.maxsize,  # a smaller limit makes chardet copy the data
            include_encodings=UNICODE + pages,
            no_match_encoding=pages[0],
        )["encoding"]
    )
    if codec is None:
        raise InputError("The file isn't text, a workbook or Parquet", "save it as CSV")
    if not encoding and codec in ("ascii", "utf-8"):
        return data, None, []
    try:
        text = data.decode(codec).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"The file can't be read as {codec}", "set --encoding") from error
    page = None if lookup_encoding(codec) in UNICODE else lookup_encoding(codec)
    sample = page and not encoding and re.search(r"(?m)^.*?[^\0-\x7f].*", text)
    notes = [Note(NoteKind.ENCODING, value=sample[0].strip(), detail=str(page))] if sample else []
    return text.encode(), page, notes
