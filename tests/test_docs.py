import inspect
import re
from pathlib import Path

import pytest

import rfcore

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/linear-forest.md", "docs/production.md"]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)), names)
    assert names["forest"].oob_score_ > 0.85


def public_callables():
    for name in rfcore.__all__:
        yield getattr(rfcore, name)
    for Forest in rfcore.RandomForestRegressor, rfcore.RandomForestClassifier:
        for name, method in inspect.getmembers(Forest, inspect.isfunction):
            if method.__module__.startswith("rfcore") and not name.startswith("_"):
                yield method


@pytest.mark.parametrize("public", list(public_callables()), ids=lambda each: each.__qualname__)
def test_the_help_explains_every_parameter_and_attribute(public):
    entries = re.findall(r"^\**([\w, ]+)(?: : .*)?\n    \S", inspect.getdoc(public), re.M)
    explained = {name for entry in entries for name in entry.split(", ")}
    attributes = [name for name in dir(public) if name.endswith("_") and name[0] != "_"]
    assert {*inspect.signature(public).parameters, *attributes} - explained <= {"self"}
