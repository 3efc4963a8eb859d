"""Run one notebook with parameters from the command line, and render it as a standalone page."""

import ast
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rfcore._notebook import pages, runner

_CONSTANTS = {
    "true": True,
    "True": True,
    "false": False,
    "False": False,
    "null": None,
    "None": None,
}
_NUMBER = re.compile(r"[-+]?((0|[1-9](_?[0-9])*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class _ParameterLoader(yaml.BaseLoader):
    """YAML's lists and mappings without its implicit types, which read `no` and `010` wrongly."""

    def construct_scalar(self, node: yaml.ScalarNode) -> object:
        if node.style:  # quoted
            return node.value
        if _NUMBER.fullmatch(node.value):
            return ast.literal_eval(node.value)
        return _CONSTANTS.get(node.value, node.value)


def parse_parameters(text: str) -> dict[str, Any]:
    """Parse `name=value` pairs, with values such as 3, 1e-3, false, [1,2], churn or "'2024'"."""
    parameters, pair = {}, text
    try:
        for pair in shlex.split(text):
            name, _, value = pair.partition("=")
            if not value:
                raise ValueError(pair)
            parameters[name] = yaml.load(value, _ParameterLoader)
    except ValueError, yaml.YAMLError:
        raise runner.NotebookError(
            f"Cannot parse parameter {pair!r}: expected name=value, no spaces, as in seeds=[1,2]"
        ) from None
    return parameters


def run_notebook(
    path: Path,
    output_directory: Path,
    parameters: Mapping[str, object],
    preprocess: runner.Preprocessor | None = None,
) -> Path:
    """Write the executed notebook and its page, and return the page's path."""
    executed_path = output_directory / path.name
    page_path = executed_path.with_suffix(".html")
    executed_path.unlink(missing_ok=True)
    page_path.unlink(missing_ok=True)
    runner.execute_notebook(path, executed_path, parameters, preprocess=preprocess)
    pages.write_page(executed_path, page_path)
    return page_path
