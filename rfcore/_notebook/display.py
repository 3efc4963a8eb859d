"""Text and tables as notebook output."""

import html
import inspect
from collections.abc import Iterable
from numbers import Real

import pandas as pd
from IPython.display import HTML, Markdown, display

from rfcore._formatting import format_number

MAX_EXPANDED_ROWS = 35


def show_markdown(markdown: str) -> None:
    """Display Markdown. Use `show_text` for a user's names and values, which may contain markup."""
    display(Markdown(inspect.cleandoc(markdown)))


def show_text(*paragraphs: str) -> None:
    """Display plain text, with markup escaped."""
    display(HTML(render_text(filter(None, paragraphs))))


def show_table(frame: pd.DataFrame, caption: str = "", digits: int = 3) -> None:
    """Display a table under a plain-text caption."""
    heading = f'<p class="caption mathjax_ignore">{html.escape(caption)}</p>' if caption else ""
    display(HTML(heading + render_table(frame, digits)))


def show_collapsible_table(frame: pd.DataFrame, caption: str, max_rows: int = 300) -> None:
    """Display a table that starts collapsed if it is long."""
    state = " open" if len(frame) <= MAX_EXPANDED_ROWS else ""
    if len(frame) > max_rows:
        caption += f" These are the first {max_rows} of {len(frame):,}."
    table = render_table(frame.head(max_rows))
    display(HTML(f"<details{state}><summary>{html.escape(caption)}</summary>{table}</details>"))


def render_text(texts: Iterable[str], tag: str = "p") -> str:
    """Return HTML with one escaped `tag` element for each text."""
    return "".join(f'<{tag} class="mathjax_ignore">{html.escape(text)}</{tag}>' for text in texts)


def render_table(frame: pd.DataFrame, digits: int = 3) -> str:
    """Return HTML with rounded numbers and escaped text. An unnamed index is omitted."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.reset_index(drop=True).rename_axis(columns=None)

    def format_cell(value: object) -> str:
        if isinstance(value, Real) and not isinstance(value, bool):
            return format_number(value, digits)  # type: ignore[arg-type]
        return html.escape(str(value))

    styles = [
        {"selector": f".col{index}", "props": "text-align: right"}
        for index, dtype in enumerate(frame.dtypes)
        if dtype.kind in "iuf"
    ]
    styler = frame.style.hide().format(format_cell, na_rep="").set_table_styles(styles)
    styler.format_index(escape="html", axis="columns")
    return styler.to_html(table_attributes='class="mathjax_ignore"')
