"""Check pyproject.toml's dependencies against the imports and the lock file."""

import ast
import json
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIRED = PYPROJECT["project"]["dependencies"]
EXTRAS, GROUPS = PYPROJECT["project"]["optional-dependencies"], PYPROJECT["dependency-groups"]
# The only paths that may import packages outside the required dependencies.
OPTIONAL = {
    "rfcore/_parallel/": EXTRAS["dask"],
    "rfcore/_onnx/": EXTRAS["onnx"],
    "notebooks/playground.ipynb": EXTRAS["lab"],
    "benchmarks/": GROUPS["benchmark"] + GROUPS["data"],
    "data/": GROUPS["data"],
    "tests/": GROUPS["test"] + GROUPS["benchmark"],
}
# Module name to distribution names. Any other module is assumed to have its distribution's name.
DISTRIBUTIONS = {"xgboost": ["xgboost-cpu"]} | dict(packages_distributions())


def parse_requirements(requirements):
    return [Requirement(entry) for entry in requirements if isinstance(entry, str)]


def get_names(requirements):
    return {canonicalize_name(requirement.name) for requirement in parse_requirements(requirements)}


def find_imported_modules(path):
    code = path.read_text()
    if path.suffix == ".ipynb":
        cells = [cell for cell in json.loads(code)["cells"] if cell["cell_type"] == "code"]
        code = "\n".join("".join(cell["source"]) for cell in cells)
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]
    yield from re.findall(r'sys.executable, "-m", "(\w+)', code)  # imported by a subprocess


def find_imported_packages():
    """Yield (file, distribution name) for each third-party import."""
    tests = list(ROOT.glob("tests/**/*.py"))
    excluded = {"rfcore", "benchmarks", *sys.stdlib_module_names, *(path.stem for path in tests)}
    patterns = "rfcore/**/*.py", "*/*.ipynb", "data/*.py", "benchmarks/*.py"
    for path in [*tests, *(path for pattern in patterns for path in ROOT.glob(pattern))]:
        for module in set(find_imported_modules(path)) - excluded:
            package = canonicalize_name(DISTRIBUTIONS.get(module, [module])[0])
            yield path.relative_to(ROOT).as_posix(), package


def test_every_imported_package_is_declared():
    def get_allowed_names(file):
        optional = (group for prefix, group in OPTIONAL.items() if file.startswith(prefix))
        return get_names(REQUIRED + next(optional, []))

    for file, name in find_imported_packages():
        assert name in get_allowed_names(file), file


def test_every_required_package_is_imported():
    imported_names = {
        name for file, name in find_imported_packages() if not file.startswith("tests/")
    }
    assert get_names(REQUIRED) - imported_names == set()


def test_lock_satisfies_every_declared_requirement():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = parse_requirements(line for line in lines if not line.startswith("#"))
    locked = {
        pin.name: next(iter(pin.specifier)).version
        for pin in pins
        if not pin.marker or pin.marker.evaluate()
    }
    declared = REQUIRED + EXTRAS["dask"] + EXTRAS["lab"] + GROUPS["test"] + GROUPS["lint"]
    for requirement in parse_requirements(declared):
        if not requirement.marker or requirement.marker.evaluate():
            assert locked[canonicalize_name(requirement.name)] in requirement.specifier, requirement
