"""Small tables for the reader's tests."""

import numpy as np
import pandas as pd

from rfcore.table_io import format_notes, infer_types


def flats(rows=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "city": rng.choice(["Bern", "Oslo", "Rome"], rows),
            "size": rng.uniform(40, 120, rows).round(1),
            "rooms": rng.integers(1, 6, rows).astype(float),
            "price": rng.uniform(200, 400, rows).round(2),
        }
    )


def assert_reads_as(cells, expected):
    frame = typed(cells).frame.reset_index(drop=True)
    pd.testing.assert_frame_equal(frame.astype(object), expected.astype(object))


def notes(cells):
    return "\n".join(format_notes(cells.notes + typed(cells).notes))


def typed(cells, categorical=(), numeric=()):
    return infer_types(cells, cells.text.columns, categorical, numeric)


def column(values, delimiter="\t"):
    return f"key{delimiter}x\n" + "".join(f'k{delimiter}"{value}"\n' for value in values)
