import html
import re

import pandas as pd
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from rfcore._notebook import display, pages

AWKWARD = "<script>x</script> *a* `b` $c$ [d](e) &amp; _f_ \\"


def render_body(*cells):
    page = pages.render_page(new_notebook(cells=[new_markdown_cell("# Title"), *cells]))
    return page.partition("<main>")[2]


def test_formulas_become_mathml_and_prices_do_not():
    page = render_body(new_markdown_cell("It costs $5 or $6.\n\nTake $p/3$."))
    assert "It costs $5 or $6." in page
    assert page.count("<math") == 1


def test_table_headers_and_values_are_escaped():
    table = display.render_table(
        pd.DataFrame({AWKWARD: [AWKWARD]}, pd.Index([AWKWARD], name="row"))
    )
    assert "<script>" not in table
    assert html.unescape(table).count(AWKWARD) == 3


def test_hidden_code_and_stderr_are_omitted():
    outputs = [
        new_output("stream", name="stdout", text="<kept>"),
        new_output("stream", name="stderr", text="noise"),
    ]
    page = render_body(
        new_code_cell("secret", outputs=outputs, metadata={"tags": ["remove-input"]}),
        new_code_cell("injected", metadata={"tags": ["injected-parameters"]}),
        new_code_cell("visible"),
    )
    assert "&lt;kept&gt;" in page
    assert re.findall("secret|injected|noise|visible", page) == ["visible"]
