import re
from pathlib import Path

import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from benchmarks import doc_tables, peers

ROOT = Path(__file__).parents[2]
FRAME = pd.DataFrame({"ratio": [2.346]}, pd.Index(["x"], name="table"))
PAGE = """\
<!-- benchmark: hardware -->
- Old CPU
  - `a`, `b`: Python 3.11
<!-- end -->
Text
<!-- benchmark: a -->
old a
<!-- end -->
<!-- benchmark: b -->
old b
<!-- end -->
"""


@pytest.fixture
def notebook(monkeypatch, set_missing_peers):
    """An executed notebook, which collects everything that is displayed."""
    cell = new_code_cell()

    def display(html, metadata):
        cell.outputs.append(new_output("display_data", {"text/html": html.data}, metadata=metadata))

    monkeypatch.setattr("rfcore._notebook.records.display", display)
    set_missing_peers()
    notebook = new_notebook(metadata={"papermill": {"parameters": {}}})
    notebook.cells.append(cell)
    return notebook


@pytest.fixture
def page(tmp_path):
    (tmp_path / "page.md").write_text(PAGE)
    return tmp_path / "page.md"


def set_provenance(monkeypatch, processor, software):
    monkeypatch.setattr(doc_tables, "get_provenance", lambda: (processor, software))


@pytest.mark.parametrize(
    ("processor", "expected_hardware"),
    [
        ("New CPU", "- New CPU\n  - `a`: Python 3.15\n- Old CPU\n  - `b`: Python 3.11\n"),
        ("Old CPU", "- Old CPU\n  - `a`: Python 3.15\n  - `b`: Python 3.11\n"),
    ],
)
def test_partial_run_keeps_other_tables_and_their_provenance(
    notebook, page, monkeypatch, processor, expected_hardware
):
    set_provenance(monkeypatch, processor, "Python 3.15")
    doc_tables.publish_table("a", FRAME, "Ratios.")

    assert doc_tables.update_docs(page.parent, notebook) == ["a"]
    expected = PAGE.replace("- Old CPU\n  - `a`, `b`: Python 3.11\n", expected_hardware)
    table = "`a`: Ratios.\n\n| table | ratio |\n| --- | --: |\n| x | 2.35 |"
    assert page.read_text() == expected.replace("old a", table)


def test_full_run_states_its_processor_once(notebook, page):
    for name in "a", "b":
        doc_tables.publish_table(name, FRAME, "Ratios.")
    doc_tables.update_docs(page.parent, notebook)

    assert page.read_text().count(doc_tables.get_provenance().processor) == 1
    assert "Old CPU" not in page.read_text()


def test_quick_run_leaves_docs_unchanged(notebook, page):
    notebook.metadata.papermill.parameters["quick"] = True
    doc_tables.publish_table("a", FRAME, "Ratios.")
    assert doc_tables.update_docs(page.parent, notebook) == []
    assert page.read_text() == PAGE


def test_missing_peer_is_named_and_its_table_is_not_written(notebook, page, set_missing_peers):
    set_missing_peers(peers.ONEDAL)
    doc_tables.show_missing_peers()
    doc_tables.publish_table("a", FRAME, "Ratios.", [peers.ONEDAL, peers.RANGER])
    doc_tables.publish_table("b", FRAME, "Ratios.", [peers.RANGER])

    assert doc_tables.update_docs(page.parent, notebook) == ["b"]
    assert "old a" in page.read_text()
    assert doc_tables.collect_warnings(notebook) == [
        "oneDAL is missing: ImportError: broken",
        "Table 'a' is not written to docs/ without oneDAL.",
    ]
    assert "oneDAL is missing" in notebook.cells[0].outputs[0].data["text/html"]


def test_docs_have_a_block_and_a_provenance_for_each_published_table():
    source = (ROOT / "benchmarks/benchmark.ipynb").read_text()
    published_names = re.findall(r'publish_table\(\\"([\w-]+)', source)
    documented_names = []
    for name in "benchmarks", "accuracy":
        blocks = dict(doc_tables._BLOCK.findall((ROOT / f"docs/{name}.md").read_text()))
        provenances = doc_tables._parse_hardware_block(blocks.pop("hardware"))
        assert provenances.keys() == blocks.keys()
        documented_names += blocks
    assert sorted(documented_names) == sorted(published_names)
