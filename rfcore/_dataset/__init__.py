"""A user's file as features and a target, for the report and for the course."""

lazy from rfcore._dataset.loading import Dataset, DropReason, load_dataset
lazy from rfcore._dataset.roles import ColumnRoles, Task

__all__ = ["ColumnRoles", "Dataset", "DropReason", "Task", "load_dataset"]
