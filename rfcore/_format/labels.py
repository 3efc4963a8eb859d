"""Class labels as JSON. A type that JSON lacks is a list of its name and constructor arguments."""

import datetime
from collections.abc import Callable
from decimal import Decimal

import pandas as pd

from .._input.columns import Label

_CONSTRUCTORS: dict[str, Callable[..., Label]] = {
    "interval": pd.Interval,
    "period": pd.Period,
    "datetime": pd.Timestamp,
    "zoned_datetime": lambda instant, zone: pd.Timestamp(instant).tz_convert(zone),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": pd.Timedelta,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
}


def serialize_label(label: Label) -> object:
    match type_name := pd.api.types.infer_dtype([label]).removesuffix("64"):
        case "interval":
            return [type_name, *map(serialize_label, (label.left, label.right)), label.closed]
        case "datetime" if zone := getattr(getattr(label, "tzinfo", None), "key", None):
            return ["zoned_datetime", str(label), zone]  # a UTC offset alone omits daylight saving
        case "period":
            return [type_name, str(label.start_time), label.freqstr]
        case "bytes":
            return [type_name, label.hex()]
    return [type_name, str(label)] if type_name in _CONSTRUCTORS else label


def deserialize_label(value: object) -> Label:
    if not isinstance(value, list):
        return value
    type_name, *arguments = value
    return _CONSTRUCTORS[type_name](*map(deserialize_label, arguments))
