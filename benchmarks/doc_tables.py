"""Copy the benchmark's tables from the executed notebook into the docs.

A page marks each table with `<!-- benchmark: NAME -->` and `<!-- end -->`. The block named
`hardware` lists the processor and software that measured each of the page's tables.
"""

import platform
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from nbformat import NotebookNode

from benchmarks.peers import PEERS, THREAD_COUNT, Peer, get_missing_names
from rfcore._formatting import format_list, format_number
from rfcore._notebook.display import render_table, render_text
from rfcore._notebook.records import collect_records, display_with_records

_BLOCK = re.compile(r"<!-- benchmark: ([\w-]+) -->\n(.*?)<!-- end -->", re.S)


class Provenance(NamedTuple):
    processor: str
    software: str


def publish_table(
    name: str, frame: pd.DataFrame, caption: str, peers: Sequence[Peer] = (), digits: int = 3
) -> None:
    """Display a table, and record it for the docs unless one of its `peers` is missing."""
    html = render_text([caption]) + render_table(frame, digits)
    if missing_names := get_missing_names(peers):
        display_with_records(html, "tables", [])
        _show_warning(
            f"Table {name!r} is not written to docs/ without {format_list(missing_names)}."
        )
    else:
        markdown = f"`{name}`: {caption}\n\n{_format_markdown_table(frame, digits)}\n"
        record = {"name": name, "markdown": markdown, "provenance": get_provenance()}
        display_with_records(html, "tables", [record])


def show_missing_peers() -> None:
    for peer in PEERS:
        if not peer.is_available:
            _show_warning(f"{peer.name} is missing: {peer.status.error}")


def collect_warnings(executed: NotebookNode) -> list[str]:
    return [record["message"] for record in collect_records(executed.cells, "warnings")]


def update_docs(directory: Path, executed: NotebookNode) -> list[str]:
    """Write a run's tables into the pages, and return their names. A quick run writes nothing."""
    if executed.metadata.papermill.parameters.get("quick"):
        return []
    records, updated_names = collect_records(executed.cells, "tables"), []
    for page in sorted(directory.glob("*.md")):
        text = page.read_text()
        blocks = dict(_BLOCK.findall(text))
        provenances = _parse_hardware_block(blocks.get("hardware", ""))
        page_records = [record for record in records if record["name"] in blocks]
        for record in page_records:
            blocks[record["name"]] = record["markdown"]
            provenances[record["name"]] = Provenance(*record["provenance"])
            updated_names.append(record["name"])
        if page_records:
            in_page_order = {name: provenances[name] for name in blocks if name in provenances}
            blocks["hardware"] = _format_hardware_block(in_page_order)
            page.write_text(_replace_blocks(text, blocks))
    return updated_names


def get_provenance() -> Provenance:
    """Include the CPU family where Linux reports it, since a VM's model name is often generic."""
    path = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.*?)\s*: (.*)$", path.read_text() if path.exists() else "", re.M))
    model = fields.get("model name") or platform.processor() or platform.machine()
    family = f", family {fields['cpu family']}" if "cpu family" in fields else ""
    versions = [f"Python {platform.python_version()}", f"numba {version('numba')}"]
    versions += [f"{peer.name} {peer.status.version}" for peer in PEERS if peer.is_available]
    return Provenance(f"{model}{family}, {THREAD_COUNT} threads", ", ".join(versions))


def _show_warning(message: str) -> None:
    display_with_records(render_text([message]), "warnings", [{"message": message}])


def _replace_blocks(text: str, blocks: Mapping[str, str]) -> str:
    return _BLOCK.sub(lambda m: f"<!-- benchmark: {m[1]} -->\n{blocks[m[1]]}<!-- end -->", text)


def _format_hardware_block(provenances: Mapping[str, Provenance]) -> str:
    """Return a nested list: each processor once, then its tables, grouped by software."""
    table_names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, (processor, software) in provenances.items():
        table_names[processor][software].append(f"`{name}`")
    block = ""
    for processor, names_by_software in table_names.items():
        block += f"- {processor}\n"
        for software, names in names_by_software.items():
            block += f"  - {', '.join(names)}: {software}\n"
    return block


def _parse_hardware_block(block: str) -> dict[str, Provenance]:
    """The inverse of `_format_hardware_block`."""
    return {
        name: Provenance(processor, software)
        for processor, items in re.findall(r"^- (.*)\n((?:  - .*\n)+)", block, re.M)
        for names, software in re.findall(r"  - (.*?): (.*)", items)
        for name in re.findall(r"`(.*?)`", names)
    }


def _format_markdown_table(frame: pd.DataFrame, digits: int) -> str:
    def format_cell(value: str | float) -> str:
        if isinstance(value, str):
            return value
        return "" if pd.isna(value) else format_number(value, digits)

    frame = frame.reset_index()
    alignments = ["--:" if dtype.kind in "iuf" else "---" for dtype in frame.dtypes]
    rows = [frame.columns, alignments, *frame.map(format_cell).to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
