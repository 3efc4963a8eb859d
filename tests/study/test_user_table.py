"""The course on a user's table."""

import re

import numpy as np
import pandas as pd
import pytest

from rfcore import cli
from rfcore._notebook import runner
from rfcore._notebook.paths import NOTEBOOK_DIRECTORY
from rfcore.study import chapters

BOOK_WORDS = re.compile(r"\bames\b|dollar|ranger|companion|churn|\bprinted\b", re.IGNORECASE)
SIGNAL = "$a$ <b>signal</b>"


@pytest.mark.parametrize("name", chapters.list_chapters(table=True))
def test_chapter_without_book_content_does_not_mention_the_books_data(name):
    notebook = runner.read_notebook(NOTEBOOK_DIRECTORY / f"{name}.ipynb")
    assert BOOK_WORDS.search("\n".join(cell.source for cell in notebook.cells))
    chapters.adapt_to_table(notebook)
    assert not BOOK_WORDS.findall("\n".join(cell.source for cell in notebook.cells))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--target", "price"], "'price'"), ([], "needs both --data FILE and --target COLUMN")],
)
def test_bad_input_is_reported_before_any_chapter_runs(tmp_path, capsys, arguments, message):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,4\n")
    paths = ["--data", str(tmp_path / "t.csv"), "--out", str(tmp_path / "course")]
    assert cli.main(["reproduce", *paths, *arguments]) == 1
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out
    assert not (tmp_path / "course").exists()


@pytest.mark.slow
@pytest.mark.parametrize("class_count", [None, 12], ids=["regression", "classification"])
def test_course_finds_the_planted_feature(tmp_path, class_count, find_stray_outputs):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=240)
    y = signal + 0.1 * rng.normal(size=240)
    table = pd.DataFrame(rng.normal(size=(240, 5))).add_prefix("noise ")
    table[SIGNAL], table["colour"] = signal, rng.choice(["red", "green", "blue"], 240)
    table = table.mask(rng.random(table.shape) < 0.05).assign(id=range(240))
    table["y"] = pd.qcut(y, class_count).codes.astype(str) + "th" if class_count else y
    table.to_csv(tmp_path / "t.csv", index=False)

    arguments = ["--data", str(tmp_path / "t.csv"), "--target", "y", "--out", str(tmp_path / "out")]
    assert cli.main(["reproduce", "--quick", *arguments]) == 0

    importance = pd.read_csv(tmp_path / "out/results/importance.csv", index_col="feature")
    assert set(importance.groupby("measure")["mean"].idxmax()) == {SIGNAL}
    assert "id" not in importance.index
    page_paths = list((tmp_path / "out/html").iterdir())
    assert len(page_paths) == 13 + len(chapters.SUMMARY_PAGES)
    for path in page_paths:
        page = re.sub(r"(?s)base64,[\w+/=]+|<style.*?</style>", "", path.read_text())
        assert not BOOK_WORDS.findall(page), path.name
        assert SIGNAL not in page, path.name
        assert all(
            (path.parent / link).exists() for link in re.findall(r'href="([^"#:]+)[#"]', page)
        )
    for path in (tmp_path / "out/executed").iterdir():
        assert not find_stray_outputs(runner.read_notebook(path)), path.name
