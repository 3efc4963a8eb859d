"""What the user says about the columns. `rfcore --help` imports this, so numpy loads lazily."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from rfcore.table_io.options import InputError, quote
lazy from rfcore.table_io import Cells
lazy from rfcore.table_io.table import get_missing_codes


class Task(StrEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"


@dataclass(frozen=True, kw_only=True)
class ColumnRoles:
    target: str
    task: str | None = None  # inferred from the target by default
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    group: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        if self.task not in (None, *Task):
            raise InputError(f"--task must be {' or '.join(Task)}; got {quote(self.task)}.")
        if self.group is not None and self.time is not None:
            raise InputError("--group and --time are mutually exclusive; got both.")

    def resolve_names(self, cells: Cells) -> Self:
        """Spell each name as the file does. Raise InputError for unknown or conflicting names."""

        def resolve(names: Sequence[str]) -> list[str]:
            return list(map(cells.require_column, [names] if isinstance(names, str) else names))

        roles = replace(
            self,
            target=cells.require_column(self.target),
            drop=resolve(self.drop),
            keep=resolve(self.keep),
            categorical=resolve(self.categorical),
            numeric=resolve(self.numeric),
            group=self.group and cells.require_column(self.group),
            time=self.time and cells.require_column(self.time),
        )
        get_missing_codes(cells, roles.target)  # checks the names in `missing`
        if roles.target in [*roles.drop, roles.group, roles.time]:
            raise InputError(f"{quote(roles.target)} is the target, so it can have no other role.")
        if conflicts := set(roles.numeric) & {*roles.categorical, roles.group}:
            raise InputError(f"{quote(conflicts.pop())} can't be both numeric and categorical.")
        if roles.target in roles.numeric:
            return replace(roles, task=roles.task or Task.REGRESSION)
        if roles.target in roles.categorical:
            return replace(roles, task=roles.task or Task.CLASSIFICATION)
        return roles
