"""Parse dates, times of day and durations."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rfcore.table_io.options import DATE_ORDERS
from rfcore.table_io.strings import extract_groups, fullmatch

ZONE = r"(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"
TIME = rf"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?{ZONE})?"
ZONED_DATE = rf".*:\d\d.*{ZONE}"
MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
DAY = (
    r"\d{4}(?:[-/年]|\. ?)\d\d?(?:[-/月]|\. ?)\d\d?[日.]?"
    r"|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- /]?{MONTH},?[- /]?\d\d(?:\d\d)?"
    rf"|{MONTH}(?:[- ](?:\d\d?(?:st|nd|rd|th)?,?[- ])?\d{{4}}|-\d\d)"
    # A month or a quarter.
    rf"|\d{{4}}(?:[-/M]\d\d|年\d\d?月|[- ]?Q[1-4]|[- ]{MONTH})"
    r"|(?:\d\d?/|(?:0[1-9]|1[0-2])\.)(?:19|20)\d\d"
)
WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
DATE = rf"(?:{WEEKDAY})?(?P<day>{DAY})(?:(?:T|,? +)(?P<time>{TIME}))?"
DURATION = (
    r"(?:(?P<days>-?\d{1,6}) days?,? \+?)?(?P<sign>-?)"
    r"(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
)
# Formats of a day whose fields are separated by single spaces.
UNAMBIGUOUS_FORMATS = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%b %Y", "%Y %b", "%Y %m", "%m %Y"]
FULL_FORMATS = {"day-first": ["%d %m %Y"], "month-first": ["%m %d %Y"], "year-first": []}
SHORT_FORMATS = {"day-first": "%d %m %y", "month-first": "%m %d %y", "year-first": "%y %m %d"}


def parse_dates(
    cells: pa.Array, first_year: int | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the UTC instants under each field order, and a mask of cells with two-digit years."""
    has_short_year = np.zeros(len(cells), bool)
    with suppress(pa.ArrowInvalid):  # fast path for ISO 8601 with no zone
        instants = np.asarray(cells.cast(pa.timestamp("us")))
        return dict.fromkeys(DATE_ORDERS, instants), has_short_year
    days, times = (pd.Series(group, dtype="str") for group in extract_groups(cells, DATE))
    codes, days = days.factorize()
    days = days.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    days = days.str.replace(r"([A-Za-z]{3})[A-Za-z]*", r" \1 ", regex=True)
    days = days.str.replace(r"Q(\d)", lambda quarter: f" {3 * int(quarter[1]) - 2}", regex=True)
    days = days.str.replace(r"(?:[-/., 年月日]|M(?=\d))+", " ", regex=True).str.strip()
    offsets, values = _parse_times_of_day(times), {}
    for order in DATE_ORDERS:
        dates = _parse_formats(days, FULL_FORMATS[order] + UNAMBIGUOUS_FORMATS)
        is_short = np.isnat(dates)
        short = _parse_formats(days[is_short], [SHORT_FORMATS[order], "%d %b %y", "%b %y"])
        is_short[is_short] = ~np.isnat(short)
        if is_short.any():
            dates[is_short] = _shift_century(short[~np.isnat(short)], first_year)
        values[order] = dates[codes] + offsets
        has_short_year |= is_short[codes]
    return values, has_short_year


def _shift_century(dates: np.ndarray, first_year: int | None) -> np.ndarray:
    years, months = dates.astype("M8[Y]").astype(int) + 1970, dates.astype("M8[M]")
    start = first_year or infer_first_year(years)
    shifts = (start + (years - start) % 100 - years).astype("m8[Y]")
    return months + shifts + (dates - months)


def infer_first_year(years: np.ndarray) -> int:
    """Return the start of the 100 years that keep `years` closest together and near 1950-2030."""
    starts = np.arange(1900, 2001)
    mapped = starts + (np.unique(years % 100)[:, None] - starts) % 100
    first, last = mapped.min(axis=0, initial=9999), mapped.max(axis=0, initial=0)
    costs = last - first + np.maximum(last - 2030, 0) + np.maximum(1950 - first, 0) / 2
    best = costs.argmin()  # the median of equivalent starts leaves room for new rows on both sides
    return int(np.median(starts[(first == first[best]) & (last == last[best])]))


def parse_times(cells: pa.Array) -> dict[str, np.ndarray]:
    """Return hours, with 45:30 read as hours and minutes, and as minutes and seconds."""
    days, sign, hours, minutes, seconds = extract_groups(cells, DURATION)
    d, h, m, s = (
        np.asarray(pc.if_else(pc.equal(group, ""), None, group).cast(pa.float64()))
        for group in (days, hours, minutes, seconds)
    )
    clock = (h * 3600 + m * 60 + np.nan_to_num(s)) * np.where(fullmatch(sign, "-"), -1, 1)
    elapsed = (np.nan_to_num(d) * 86_400 + clock) / 3600
    as_minutes = np.where(np.isnan(s), elapsed / 60, elapsed)
    if (is_clock := np.isnan(elapsed) & fullmatch(cells, TIME)).any():
        offsets = _parse_times_of_day(pd.Series(cells.filter(is_clock), dtype="str"))
        elapsed[is_clock] = as_minutes[is_clock] = offsets / np.timedelta64(1, "h")
    return {"hours": elapsed, "minutes": as_minutes}


def _parse_times_of_day(times: pd.Series) -> np.ndarray:
    """Return the time since midnight UTC. A time with no zone is taken as UTC."""
    codes, clocks = times.mask(times == "", "00:00").factorize()
    clocks = clocks.str.upper().str.replace(" ", "").str.replace("UTC|GMT", "Z", regex=True)
    clocks = clocks.str.replace(r"^(\d:)", r"0\1", regex=True)
    clocks = clocks.where(clocks.str.contains("[-+Z]"), clocks + "Z")
    formats = ["ISO8601", "%Y-%m-%d %I:%M%p%z", "%Y-%m-%d %I:%M:%S%p%z"]
    return _parse_formats("2000-01-01 " + clocks, formats)[codes] - np.datetime64("2000")


def _parse_formats(text: pd.Index, formats: list[str]) -> np.ndarray:
    """Parse each string with the first format that fits."""
    instants = np.full(len(text), "NaT", "M8[us]")
    for date_format in formats:
        if (is_unparsed := np.isnat(instants)).any():
            parsed = pd.to_datetime(text[is_unparsed], "coerce", format=date_format, utc=True)
            instants[is_unparsed] = parsed.tz_localize(None).as_unit("us")
    return instants
