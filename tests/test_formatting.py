import pytest

from rfcore._formatting import format_list, format_number


@pytest.mark.parametrize(
    ("value", "expected"),
    [(24539.2, "24,539"), (0.066, "0.0660"), (-1.234, "-1.23"), (7, "7"), (1e-9, "1.00e-09")],
)
def test_format_number_rounds_to_significant_digits(value, expected):
    assert format_number(value) == expected


def test_format_list_joins_and_truncates():
    assert [format_list("abc"[:n]) for n in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert format_list("abcde", max_count=2) == "a, b and 3 more"
