"""Plots of a fitted forest. matplotlib is imported on first use."""

from ._labels import draw_dot_plot, format_ticks, format_value, shorten_labels
from .effects import plot_partial_dependence, plot_reasons
from .scores import plot_importance, plot_oob_curve
from .tree import plot_tree

__all__ = [
    "draw_dot_plot",
    "format_ticks",
    "format_value",
    "plot_importance",
    "plot_oob_curve",
    "plot_partial_dependence",
    "plot_reasons",
    "plot_tree",
    "shorten_labels",
]
