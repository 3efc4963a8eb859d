"""Time to read a large CSV file with `rfcore.table_io`, compared with pandas."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.timing import time_functions
from rfcore import table_io


def time_csv_readers(row_count: int, repeats: int = 3) -> pd.DataFrame:
    """Return the seconds to read 30 columns: 20 float, 5 integer, 4 string and 1 date."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        _generate_table(row_count).to_csv(path, index=False)
        readers = {
            "rfcore": lambda: _read_with_rfcore(path),
            "pandas.read_csv": lambda: pd.read_csv(path),
        }
        seconds = time_functions(readers, repeats)
    ratios = seconds / seconds["pandas.read_csv"]
    return pd.DataFrame({"seconds": seconds, "times pandas": ratios}).rename_axis("reader")


def _read_with_rfcore(path: Path) -> pd.DataFrame:
    cells = table_io.read_cells(path)
    return table_io.infer_types(cells, cells.text.columns).frame


def _generate_table(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    floats = rng.normal(50, 20, (row_count, 20)).round(4)
    floats[:, :5][rng.random((row_count, 5)) < 0.05] = np.nan
    blocks = {
        "measure": floats,
        "count": rng.integers(0, 1000, (row_count, 5)),
        "town": rng.choice(["Bern", "Lima", "New York", "Oslo", "Rome"], (row_count, 4)),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 1500, (row_count, 1)),
    }
    frames = [pd.DataFrame(block).add_prefix(prefix) for prefix, block in blocks.items()]
    return pd.concat(frames, axis="columns")
