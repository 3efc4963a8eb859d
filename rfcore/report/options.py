"""The options of `rfcore report`, which are also the notebook's parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rfcore._dataset import ColumnRoles
from rfcore.table_io import InputError

DIRECTIONS = {"up": 1, "down": -1}


@dataclass(frozen=True, kw_only=True)
class ReportOptions(ColumnRoles):
    positive: str | None = None
    threshold: float | None = None
    cost_ratio: float | None = None  # the cost of a false negative over that of a false positive
    monotonic: Sequence[str] = ()  # each is COLUMN=up or COLUMN=down
    seed: int = 1
    time_budget: float | None = None

    def __post_init__(self) -> None:
        def require(name: str, is_valid: bool, expected: str) -> None:
            if (value := getattr(self, name)) is not None and not is_valid:
                raise InputError(f"--{name.replace('_', '-')} must be {expected}; got {value!r}.")

        super().__post_init__()
        require("seed", 0 <= self.seed < 2**31, f"from 0 to {2**31 - 1:,}")
        require("time_budget", 0 < (self.time_budget or 0) < math.inf, "positive and finite")
        require("threshold", 0 < (self.threshold or 0) < 1, "between 0 and 1")
        require("cost_ratio", 0 < (self.cost_ratio or 0) < math.inf, "positive and finite")
        require("cost_ratio", self.threshold is None, "omitted with --threshold")
        directions = {entry.rpartition("=")[2] for entry in self.monotonic}
        require("monotonic", directions <= DIRECTIONS.keys(), "a list of COLUMN=up or COLUMN=down")

    @property
    def fixed_threshold(self) -> float | None:
        """For calibrated probabilities, 1 / (1 + cost_ratio) minimizes the expected cost."""
        return 1 / (1 + self.cost_ratio) if self.cost_ratio else self.threshold
