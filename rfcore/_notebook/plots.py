"""The notebooks' plot style, and the drawing helpers that their figures share."""

import base64
import html
import io
import textwrap
import warnings
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.isotonic import isotonic_regression

from rfcore._notebook.display import render_text
from rfcore._notebook.paths import TEMPLATE_DIRECTORY
from rfcore.plotting import draw_dot_plot, format_ticks

STYLE = TEMPLATE_DIRECTORY / "figure.mplstyle"

BLUE, ORANGE, GREEN = "C0", "C1", "C2"
TEXT_COLOR, GREY = "#1f2328", "#8c959f"
PRINTED_MARKER = "^"  # for the authors' numbers; a diamond is our own run of an R package
WIDTH = 6.6  # inches; narrow enough for text to stay legible on a phone


def use_style() -> None:
    """Apply the style to all later figures. Only a notebook should call this."""
    matplotlib.style.use(STYLE)


def create_figure(
    rows: int = 1, columns: int = 1, height: float = 3.8, width: float = WIDTH, **layout: Any
) -> tuple[Figure, Any]:
    """Like `pyplot.subplots`, but nothing is displayed until `show_figure`."""
    fig = Figure(figsize=(width, height))
    return fig, fig.subplots(rows, columns, **layout)


def show_figure(fig: Figure, caption: str, alt: str, image_format: str = "png") -> None:
    """Display a figure with a plain-text caption and alt text.

    With `image_format="svg"` the browser renders the text, so every script has a font.
    """
    caption_html = render_text([caption], "figcaption")
    markup = f"<figure>{render_figure(fig, alt, image_format)}{caption_html}</figure>"
    display({"text/html": markup, "text/plain": alt}, raw=True)


def render_figure(fig: Figure, alt: str, image_format: str = "png") -> str:
    """Return an HTML `img` element with the figure embedded as a data URL."""
    for ax in fig.axes:
        format_ticks(ax)
    buffer, mime_type = io.BytesIO(), {"png": "image/png", "svg": "image/svg+xml"}[image_format]
    with warnings.catch_warnings():
        if image_format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        fig.savefig(
            buffer, format=image_format, metadata={"Date": None} if image_format == "svg" else None
        )
    source = f"data:{mime_type};base64,{base64.b64encode(buffer.getvalue()).decode()}"
    width = 700 * fig.get_figwidth() / WIDTH
    return f'<img src="{source}" alt="{html.escape(alt)}" width="{width:.0f}">'


def wrap_label(label: str) -> str:
    """Wrap an axis label to the default figure width."""
    return textwrap.fill(label, 52)


def plot_band(ax: Axes, runs: pd.DataFrame, label: str | None = None, **style: Any) -> None:
    """Draw a line through the column means, and shade the range of the runs."""
    (line,) = ax.plot(runs.columns, runs.mean(), label=label, **style)
    ax.fill_between(runs.columns, runs.min(), runs.max(), color=line.get_color(), alpha=0.18, lw=0)


def plot_ranges(ax: Axes, runs: pd.DataFrame, **style: Any) -> None:
    """Draw a dot plot of the column means, with whiskers for the range of the runs."""
    draw_dot_plot(ax, runs.mean(), runs.min(), runs.max(), **style)


def plot_reference_points(ax: Axes, x: Any, y: Any, label: str, marker: str = "D") -> None:
    """Draw reference values as hollow markers with a legend, or nothing if `x` is empty."""
    if np.size(x):
        points = ax.plot(x, y, marker, color=TEXT_COLOR, mfc="none", ms=6, mew=1.1, zorder=3)
        legend_position: dict[str, Any] = {
            "loc": "lower right",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0,
        }
        ax.legend(points, [label], handletextpad=0.1, **legend_position)


def plot_guide_line(
    ax: Axes, label: str, *, x: float | None = None, y: float | None = None
) -> None:
    """Draw a dashed, labelled line across the axes, at `x` or at `y`."""
    text: dict[str, Any] = {"textcoords": "offset points", "fontsize": 9.5, "color": TEXT_COLOR}
    if x is not None:
        ax.axvline(x, color=GREY, ls="--", lw=1)
        ax.annotate(label, (x, 1), (4, -2), ax.get_xaxis_transform(), va="top", **text)
    if y is not None:
        ax.axhline(y, color=GREY, ls="--", lw=1)
        ax.annotate(label, (1, y), (-2, 3), ax.get_yaxis_transform(), ha="right", **text)


def label_lines(ax: Axes) -> None:
    """Annotate each labelled line at the right edge, in its colour. Set the axis limits first."""
    bottom, top = ax.get_ylim()
    ends = {
        line: np.clip((np.asarray(line.get_ydata())[-1] - bottom) / (top - bottom), 0.02, 0.98)
        for line in ax.lines
        if not str(line.get_label()).startswith("_child")  # matplotlib's name for no label
    }
    lines = sorted(ends, key=ends.__getitem__)
    # The nearest heights that keep their order and stay a line of text apart.
    steps = 0.2 / (ax.bbox.height / ax.figure.dpi) * np.arange(len(lines))
    heights = isotonic_regression([ends[line] for line in lines] - steps, y_min=0.02) + steps
    for line, height in zip(lines, heights, strict=True):
        name, colour = str(line.get_label()), line.get_color()
        ax.text(1.01, height, name, color=colour, va="center", size=10, transform=ax.transAxes)
