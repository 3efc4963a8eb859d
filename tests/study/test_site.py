"""The whole site, built in quick mode and opened in real browsers."""

import re
import sys
from pathlib import Path
from urllib.parse import unquote, urljoin, urlparse
from urllib.request import url2pathname

import browsers
import pandas as pd
import pytest

from rfcore._notebook import runner
from rfcore.study import chapters, ledger
from rfcore.study.site import QUICK_NOTICE, build_site
from rfcore.study.verdicts import Verdict

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = ["index", *chapters.list_chapters(), "ledger"]
AUDIT_SCRIPT = """
    document.querySelectorAll("details").forEach(part => part.open = true);
    const root = document.documentElement, hrefs = query =>
        [...document.querySelectorAll(query)].map(link => link.getAttribute("href"));
    return {
        overflow: root.scrollWidth - root.clientWidth,
        images: [...document.images].every(image => image.naturalWidth && image.alt),
        links: [...document.links].filter(link => !link.download).map(link => link.href),
        contents: hrefs("header .contents a"),
        neighbours: hrefs("header .neighbours a"),
        text: document.body.innerText,
    };
"""
VISIBLE_CODE_COUNT = (
    "[...document.querySelectorAll('.code')].filter(part => part.offsetHeight).length"
)


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    build_site(directory, quick=True)
    return directory


@pytest.fixture(scope="module", params=[browsers.open_chromium, browsers.open_firefox])
def run_script(request, site_directory, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as run_script:
        index_url = (site_directory / "html" / "index.html").as_uri()
        yield lambda page, script: run_script(urljoin(index_url, page), script)


def test_committed_results_match_generated_files_and_rows(site_directory):
    directories = site_directory / "results", ROOT / "reports" / "results"
    actual, expected = (
        {file.name for file in directory.iterdir()} - {ledger.TIMINGS_FILE}
        for directory in directories
    )
    assert actual == expected
    actual, expected = (
        pd.read_csv(directory / "claims.csv", index_col="id") for directory in directories
    )
    assert actual.index.equals(expected.index)
    assert actual.verdict["default_oob_rmse"] == Verdict.WITHIN_TOLERANCE


def test_executed_notebooks_contain_no_warning_or_progress_bar(site_directory, find_stray_outputs):
    for path in (site_directory / "executed").glob("*.ipynb"):
        assert not find_stray_outputs(runner.read_notebook(path)), path.name


@pytest.mark.parametrize("name", PAGES)
def test_page_renders_offline_at_phone_width(run_script, site_directory, name):
    page, index = run_script(f"{name}.html", AUDIT_SCRIPT), PAGES.index(name)
    assert page["overflow"] <= 0
    assert page["images"]
    assert [Path(link).stem for link in page["contents"]] == PAGES
    neighbours = PAGES[max(index - 1, 0) : index] + PAGES[index + 1 : index + 2]
    assert [Path(link).stem for link in page["neighbours"]] == neighbours
    for link in map(urlparse, set(page["links"])):
        target = Path(url2pathname(link.path))
        assert link.scheme == "file"
        assert target.exists()
        if link.fragment:
            assert f'id="{unquote(link.fragment)}"' in target.read_text(), link

    text = page["text"]
    assert QUICK_NOTICE in text
    assert "make lab" in text
    assert not [path for path in (site_directory, ROOT, sys.prefix) if str(path) in text]
    assert not re.findall(r"\bnan\b|\$|\*\*\w+\*\*", text)  # a NaN, or markup left unrendered


def test_front_page_cards_link_to_chapters(run_script):
    cards = "document.querySelectorAll('a.card:has(img):has(.verdict)')"
    script = f"return [...{cards}].map(card => card.href)"
    numbers = [link.rpartition("/")[2][:2] for link in run_script("index.html", script)]
    assert numbers == ["02", "03", "04", "05", "07", "11", "13"]  # 10 needs a full run


def test_ledger_link_scrolls_to_collapsed_row(run_script):
    script = "return document.querySelector('#randomforest_oob_error a').getAttribute('href')"
    is_in_viewport = """
        const box = document.querySelector("#randomforest_oob_error").getBoundingClientRect();
        return box.height > 0 && box.top > 0 && box.top < innerHeight && scrollY > 0;
    """
    assert run_script(run_script("ledger.html", script), is_in_viewport)


def test_code_switch_expands_cells_and_persists_across_pages(run_script):
    script = f"""
        const before = {VISIBLE_CODE_COUNT};
        document.querySelector(".code-switch [value=all]").click();
        return [before, {VISIBLE_CODE_COUNT}, document.querySelector("[rel=next]").href];
    """
    before, after, next_page = run_script(f"{PAGES[2]}.html", script)
    assert 0 < before < after
    assert run_script(
        next_page, f"return {VISIBLE_CODE_COUNT} == document.querySelectorAll('.code').length"
    )


def test_code_switch_hides_all_code_and_persists_after_reload(run_script):
    script = 'document.querySelector(".code-switch [value=none]").click(); return location.href'
    url = run_script(f"{PAGES[2]}.html", script)
    assert run_script(url, f"return {VISIBLE_CODE_COUNT}") == 0
