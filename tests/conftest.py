import subprocess
import sys

import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def mixed(rng):
    """Numbers, missing values and text; a numeric target; and one with three classes."""
    n = 300
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "rooms": rng.integers(1, 6, n),
            "age": np.where(rng.random(n) < 0.2, np.nan, rng.random(n)),
            "town": rng.choice(["a", "b", "c", "d", None], n),
            "noise": rng.random(n),
        }
    )
    y = 3 * X["size"] + X["rooms"] + 4 * X["town"].isin(["a", "c"]) + rng.normal(size=n)
    return X, y.to_numpy(), np.asarray(pd.qcut(y, 3, ["low", "mid", "top"]), object)


@pytest.fixture
def python():
    """Return a function that runs source code in a subprocess."""

    def start(code, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", code], **pipes, **options)

    return start


@pytest.fixture(scope="session")
def write_notebook():
    """Writes a notebook with a title, a parameters cell and some code."""

    def write(path, *code, parameters="value = None", text="# Title"):
        cells = [
            new_markdown_cell(text),
            new_code_cell(parameters, metadata={"tags": ["parameters"]}),
            *map(new_code_cell, code),
        ]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
        return path

    return write
