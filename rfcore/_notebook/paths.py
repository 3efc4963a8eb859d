"""Locations of the notebooks and the data, in a clone or in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# The wheel bundles a copy of both top-level directories (see pyproject.toml).
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]

DATA_DIRECTORY = _ROOT / "data"
NOTEBOOK_DIRECTORY = _ROOT / "notebooks"
TEMPLATE_DIRECTORY = _PACKAGE / "templates"
