"""Random typed tables, written in random conventions, are read back with the same values."""

import numpy as np
import pandas as pd
import pytest
from tables import typed

from rfcore.table_io import apply_types

DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y"]
AFFIXES = ["{}", "${}", "{} Kč", "{} грн.", "{}円", "CHF {}", "{} kg"]


@pytest.mark.parametrize("seed", range(40))
def test_random_table_round_trips(cells, seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(30, 200)
    table = pd.DataFrame(
        {
            "label": rng.choice(
                ["north", "New York", "a, b", 'say "x"', "NA", "Zürich"], row_count
            ),
            "amount": rng.normal(0, 10.0 ** rng.integers(1, 7), row_count).round(2),
            "count": rng.integers(0, 5000, row_count).astype(float),
            "day": np.datetime64("1985-01-01", "us")
            + rng.integers(0, 15_000, row_count) * np.timedelta64(1, "D"),
            "hours": rng.integers(0, 400, row_count) / 4,
        }
    )
    table = table.mask((rng.random(table.shape) < 0.1) & (table.columns != "label"))
    decimal, thousands = rng.choice([[".", ""], [".", ","], [".", "'"], [",", "."], [",", " "]])
    marks, affix = str.maketrans({".": decimal, ",": thousands}), rng.choice(AFFIXES)
    date_format = rng.choice(DATE_FORMATS)
    formatters = {
        "label": str,
        "amount": lambda value: affix.format(f"{value:,.2f}".translate(marks)),
        "count": lambda value: f"{value:,.0f}".translate(marks),
        "day": lambda day: day.strftime(date_format),
        "hours": lambda hours: f"{hours // 1:.0f}:{hours % 1 * 60:02.0f}:00",
    }
    table = table[rng.permutation(table.columns)]
    text = pd.DataFrame(
        {name: table[name].map(formatters[name], na_action="ignore") for name in table}
    )
    content = rng.choice(["", "Export of 2024\n\n"]) + text.to_csv(
        index=False,
        sep=(delimiter := rng.choice([*",;\t|"])),
        na_rep=rng.choice(["", "NA", ":", "-", "null"]),
        quoting=int(rng.integers(2)),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    data = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    # 1.967 is ambiguous if the delimiter and the other columns disagree, as the manual says.
    is_conflict = (delimiter, thousands) in [(",", "."), (";", ",")]
    training = cells(data, decimal={".": "point", ",": "comma"}[decimal] if is_conflict else None)
    inferred = typed(training)
    for result in inferred, apply_types(cells(data, saved=training.layout), inferred.types):
        frame = result.frame.reset_index(drop=True).astype({"label": "str"})
        pd.testing.assert_frame_equal(frame, table, check_exact=True)
