"""Render a notebook as a self-contained HTML page."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import latex2mathml.converter
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rfcore._notebook import runner
from rfcore._notebook.paths import TEMPLATE_DIRECTORY

_NOTEBOOK_LINK = re.compile(r'<a href="([\w-]+)\.ipynb(#[^"]*)?">(.*?)</a>', re.S)


class ContentsEntry(NamedTuple):
    """One page in the table of contents."""

    title: str
    sections: str  # of the texts that it reproduces


def _render_math(latex: str, options: dict[str, Any]) -> str:
    display = "block" if options["display_mode"] else "inline"
    return latex2mathml.converter.convert(latex, display=display)


def _highlight_code(code: str, language: str, _: str) -> str:
    if language != "python":
        return ""
    markup = highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))
    return f'<pre class="highlight">{markup}</pre>'


_MARKDOWN = (
    MarkdownIt("commonmark", {"highlight": _highlight_code})
    .enable("table")
    .use(dollarmath_plugin, allow_space=False, allow_digits=False, renderer=_render_math)
    .use(anchors_plugin, max_level=3, slug_func=lambda text: text.replace(" ", "-"))  # as Jupyter
)


def get_contents_entry(notebook: NotebookNode) -> ContentsEntry:
    """Parse the notebook's first heading, and the italic section reference after it."""
    heading, _, text = notebook.cells[0].source.partition("\n")
    sections = re.match(r"\s*\*(.+?)\.\*", text)
    return ContentsEntry(heading.removeprefix("# "), sections[1] if sections else "")


def render_page(
    notebook: NotebookNode,
    name: str = "",
    contents: Mapping[str, ContentsEntry] | None = None,
    notice: str = "",
    glossary: str = "",
) -> str:
    """Return a standalone page, or page `name` of `contents`, with `notice` as a banner.

    Code that is collapsed in JupyterLab is collapsed here too. The code of a cell tagged
    `remove-input` is omitted, and so is stderr. `glossary` is the HTML of the header's Terms menu.
    """

    def rewrite_link(link: re.Match) -> str:
        is_page = link[1] in (contents or {})
        return f'<a href="{link[1]}.html{link[2] or ""}">{link[3]}</a>' if is_page else link[3]

    exporter = HTMLExporter(
        template_file="page.html.j2",
        extra_template_paths=[str(TEMPLATE_DIRECTORY)],
        filters={
            "commonmark": lambda text: _NOTEBOOK_LINK.sub(rewrite_link, _MARKDOWN.render(text))
        },
    )
    page = {
        "title": notebook.metadata.get("title") or get_contents_entry(notebook).title,
        "name": name,
        "contents": contents,
        "notice": notice,
        "glossary": glossary,
        "code_style": HtmlFormatter(style="default").get_style_defs(".highlight"),
    }
    html, _ = exporter.from_notebook_node(notebook, {"page": page})
    return html


def write_page(executed: Path, page: Path) -> None:
    """Write an executed notebook as a standalone page."""
    page.write_text(render_page(runner.read_notebook(executed)))
