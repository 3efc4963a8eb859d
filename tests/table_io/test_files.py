"""Every file format is read, and a damaged file raises InputError."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
from compression import zstd
from contextlib import suppress

import numpy as np
import pytest
from tables import assert_reads_as, flats, notes, typed

from rfcore.table_io import InputError

TABLE = flats()
ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]
CSV = TABLE.to_csv(index=False).encode()


def create_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def create_ods(rows, first_cell_attributes=""):
    def format_cell(cell):
        if isinstance(cell, str):
            return f'<table:table-cell office:value-type="string" office:string-value="{cell}"/>'
        return f'<table:table-cell office:value-type="float" office:value="{cell}"/>'

    body = "".join(
        f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>" for row in rows
    )
    body = body.replace("<table:table-cell ", f"<table:table-cell {first_cell_attributes} ", 1)
    table = f'<table:table table:name="Data">{body}</table:table>'
    content = f"<office:spreadsheet>{table}</office:spreadsheet>"
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return create_zip(
        {"mimetype": mimetype, "META-INF/manifest.xml": "<m/>", "content.xml": content}
    )


def create_xls(rows):
    """Return a BIFF8 workbook in a compound file with one FAT sector and one directory sector."""

    def pack_record(code, layout="", *fields, tail=b""):
        payload = struct.pack(f"<{layout}", *fields) + tail
        return struct.pack("<HH", code, len(payload)) + payload

    def pack_cell(row, column, cell):
        if isinstance(cell, str):
            return pack_record(0x204, "4HB", row, column, 0, len(cell), 0, tail=cell.encode())
        return pack_record(0x203, "3Hd", row, column, 0, cell)

    def pack_entry(name, kind, child, start, size):
        fields = name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, -1, -1, child, start, size
        return struct.pack("<64sHBB3i36xiQ", *fields)

    end = pack_record(0x0A)
    stream = pack_record(0x809, "HH12x", 0x600, 5)
    stream += pack_record(0x85, "IHBB", 40, 0, 4, 0, tail=b"Data") + end
    stream += pack_record(0x809, "HH12x", 0x600, 0x10)
    stream += b"".join(pack_cell(i, j, c) for i, row in enumerate(rows) for j, c in enumerate(row))
    stream = (stream + end).ljust(4096, b"\0")
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x8i109i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0, 0, *[-1] * 108
    )
    fat = struct.pack("<128i", -3, -2, *range(3, 10), -2, *[-1] * 118)
    directory = pack_entry("Root Entry", 5, 1, -2, 0) + pack_entry("Workbook", 2, -1, 2, 4096)
    return header + fat + directory.ljust(512, b"\0") + stream


def create_xlsx():
    TABLE.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


FILES = {
    "t.csv": CSV,
    "t.csv.gz": gzip.compress(CSV, mtime=0),
    "t.csv.bz2": bz2.compress(CSV),
    "t.csv.xz": lzma.compress(CSV),
    "t.csv.zst": zstd.compress(CSV),
    "t.zip": create_zip({"t.csv": CSV, "__MACOSX/._t.csv": b"\0"}),
    "t.xlsx": create_xlsx(),
    "t.xls": create_xls(ROWS),
    "text.xls": CSV.replace(b",", b"\t"),
    "t.ods": create_ods(ROWS),
    "t.parquet": TABLE.to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_format_is_read(cells, name):
    assert_reads_as(cells(FILES[name], name), TABLE)


@pytest.mark.parametrize("name", FILES)
def test_damaged_file_raises_only_input_error(cells, name):
    rng, data = np.random.default_rng(0), np.frombuffer(FILES[name], np.uint8)
    with pytest.raises(InputError):
        cells(data[:9].tobytes(), name)
    for _ in range(8):
        damaged = data.copy()
        damaged[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        with suppress(InputError):
            typed(cells(damaged.tobytes(), name))


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("t.zip", create_zip({"a.csv": CSV, "b.csv": CSV}), "holds 2 files"),
        ("t.xls", b"<html><table><tr><td>1</td></tr></table></html>", "is HTML or XML"),
    ],
    ids=["zip", "html"],
)
def test_unsupported_content_is_named(cells, name, content, message):
    with pytest.raises(InputError, match=message):
        cells(content, name)


def test_merged_ods_cells_are_noted(cells):
    content = create_ods(ROWS, 'table:number-rows-spanned="2"')
    assert "read only in their first cell: 1" in notes(cells(content, "t.ods"))
