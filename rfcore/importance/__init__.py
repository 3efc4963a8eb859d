"""Permutation importance: of the whole forest, and Breiman's mean over single trees."""

from .per_tree import oob_permutation_importance
from .whole_forest import feature_importance

__all__ = ["feature_importance", "oob_permutation_importance"]
