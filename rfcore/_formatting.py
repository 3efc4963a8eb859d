"""Numbers and lists as text, for messages, plots and pages."""

import math
from collections.abc import Iterable
from numbers import Integral


def format_list(items: Iterable[object], max_count: int | None = None) -> str:
    """Return "a, b and c", or "a, b and 7 more" if there are more than `max_count` items."""
    texts = [str(item) for item in items]
    if max_count is not None and len(texts) > max_count:
        texts[max_count:] = [f"{len(texts) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_number(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits, but keep the integer part: 24,539 or 0.0660."""
    if isinstance(value, Integral) or value == 0 or not math.isfinite(value):
        return f"{value:z,.0f}"
    magnitude = math.floor(math.log10(abs(value)))
    if not -7 < magnitude < 12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def format_percent_change(percent: float) -> str:
    """Return, for example, "2.1% lower"."""
    if round(percent, 1) == 0:
        return "the same"
    magnitude = f"{abs(percent):.{0 if abs(percent) >= 10 else 1}f}%"
    return f"{magnitude} {'higher' if percent > 0 else 'lower'}"
