"""The package's layering: imports go one way, and private names stay in their layer."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import rfcore

PACKAGE_DIRECTORY = Path(rfcore.__file__).parent
# A module may import from its own layer and from earlier ones. "*" is the forest's public modules.
LAYERS = [
    *("_command", "_files", "_formatting", "_progress", "table_io"),
    *("_kernels", "_kernels.predict", "_kernels.workspace", "_kernels.split", "_kernels.grow"),
    *("_parallel", "_input", "_ensemble", "_format", "_onnx", "_help", "forest", "*"),
    *("_dataset", "_notebook", "study", "report", "cli"),
]
FOREST_INTERNALS = LAYERS[LAYERS.index("_kernels") : LAYERS.index("forest")]


def parse_modules():
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
        yield ".".join(parts), ast.parse(path.read_text())


def list_imports():
    """Yield each module's name with the qualified name of each object that it imports."""
    for module, tree in parse_modules():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                package = module.rpartition(".")[0]
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((module, f"{source}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)


def get_layer(name):
    matches = [layer for layer in LAYERS if f"{name}.".startswith(f"rfcore.{layer}.")]
    return max(matches, key=len, default="*")


def list_layer_dependencies():
    return {
        (get_layer(module), get_layer(name))
        for module, name in list_imports()
        if name.partition(".")[0] == "rfcore"
    }


def test_no_module_imports_from_a_later_layer():
    dependencies = list_layer_dependencies()
    assert ("forest", "_ensemble") in dependencies
    assert {pair for pair in dependencies if LAYERS.index(pair[0]) < LAYERS.index(pair[1])} == set()


def test_study_and_report_import_neither_each_other_nor_forest_internals():
    dependencies = list_layer_dependencies()
    for layer in "_dataset", "_notebook", "study", "report":
        forbidden = {*FOREST_INTERNALS, "study", "report"} - {layer}
        assert not {(layer, name) for name in forbidden} & dependencies


def test_study_and_report_read_no_private_attribute_of_a_forest():
    private_names = {name for name in dir(rfcore.RandomForestRegressor) if name[0] == "_"}
    private_names -= {*dir(object), *dir(type)}
    assert "_model" in private_names
    for module, tree in parse_modules():
        if get_layer(module) in ("study", "report"):
            attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
            assert not attributes & private_names, module


def test_only_kernels_import_numba_and_they_do_not_import_pandas():
    for module, name in list_imports():
        forbidden = ("pandas", "sklearn") if "._kernels" in module else ("numba", "llvmlite")
        assert not name.startswith((*forbidden, "benchmarks")), module


def test_importing_the_public_names_loads_no_notebook_library(python):
    process = python("import sys; from rfcore import *; print(*sys.modules)")
    modules = set(process.communicate()[0].split())
    assert "rfcore.forest" in modules
    assert not {"matplotlib", "IPython", "papermill", "rfcore.study"} & modules
