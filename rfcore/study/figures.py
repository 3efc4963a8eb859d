"""The chapters' figures: captions that name the splits and seeds, and the plot of a claim."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rfcore._formatting import format_list
from rfcore._notebook import plots
from rfcore.study.datasets import Dataset
from rfcore.study.formatting import describe_rows
from rfcore.study.verdicts import Effect

_LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 1}


def describe_splits(splits: Sequence[Dataset]) -> str:
    """Return, for example, "Ames, the book's rows"."""
    if not splits[0].is_book:
        return splits[0].name
    names = [describe_rows(data.split) for data in splits]
    rows = format_list(names) if len(names) <= 3 else f"{len(names)} train/test splits"
    return f"{splits[0].name.capitalize()}, {rows}"


def show_figure(
    fig: Figure,
    caption: str,
    alt: str,
    splits: Sequence[Dataset] = (),
    seeds: Sequence[int] = (),
    number: str = "",
) -> None:
    """Display `fig`, with `splits` and `seeds` in its caption. `number` is the book's figure's."""
    sources = [f"Data: {describe_splits(splits)}"] if splits else []
    if len(seeds) > 1:
        sources.append(f"The mean and range of up to {len(seeds)} seeds")
    elif seeds:
        sources.append(f"Seed {seeds[0]}")
    is_book, note = all(data.is_book for data in splits), ". ".join(sources)
    heading = f"Figure {number}. " if number and is_book else ""
    # In SVG the browser renders the text, so a user's column names can be in any script.
    image_format = "png" if is_book else "svg"
    plots.show_figure(fig, heading + caption + (note and f" ({note}.)"), alt, image_format)


def render_claim_figure(effect: Effect, runs: pd.DataFrame, parts: pd.DataFrame) -> str:
    """Plot each part's runs and interval, and shade the range in which the claim is true."""
    fig, ax = plots.create_figure(height=0.9 + 0.45 * len(parts), width=4.3)
    for row_index, (split, part) in enumerate(parts.index):
        values = runs.loc[split][part]
        heights = np.full(len(values), row_index)
        ax.plot(values, heights, "|", color=plots.TEXT_COLOR, alpha=0.6, ms=9)
        name = ", ".join(filter(None, [str(part), describe_rows(split)]))
        # Labels are inside the axes, so that the figure is narrow enough for a phone.
        text, transform = f"{name}: {parts.verdict[split, part]}", ax.get_yaxis_transform()
        ax.text(0.01, row_index - 0.25, text, size=9, transform=transform, bbox=_LABEL_BOX)
    margin = parts.half_width.to_numpy()
    plots.draw_dot_plot(ax, parts.effect, parts.effect - margin, parts.effect + margin)
    ax.set(yticks=[], ylim=(len(parts) - 0.6, -0.7))
    for bound in filter(np.isfinite, (effect.above, effect.below)):
        ax.axvline(bound, color=plots.GREEN, lw=1)
    ax.margins(x=0.12)
    left, right = ax.get_xlim()
    claimed_range = max(effect.above, left), min(effect.below, right)
    ax.axvspan(*claimed_range, color=plots.GREEN, alpha=0.12, lw=0)
    ax.set_xlim(left, right)
    label = f"{effect.label} ({effect.unit.strip()})" if effect.unit else effect.label
    ax.set_xlabel(plots.wrap_label(label), size=10)
    alt = f"{label}, for each seed. The claim is true in the shaded range."
    return plots.render_figure(fig, alt)
