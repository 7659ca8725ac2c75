"""Imports point one way, and every module has its place."""

import ast
import functools
import graphlib
import re
from pathlib import Path

import incremental_info

PACKAGE = Path(incremental_info.__file__).parent
# From the bottom up. A module may import from its own layer, and from those before it.
LAYERS = {
    "compiled core": ["_core"],
    "columns of data": ["_data"],
    "tables": ["_bins", "_windows", "_measures", "_reports", "_state", "_tables", "_groups"],
    "built on tables": ["_keyed", "_comparison", "_profiling", "_cluster_profiles", "_means"],
    "library": [
        "_river",
        "batch",
        "metrics",
        "stats",
        "drift",
        "feature_selection",
        "spark",
        "sklearn",
    ],
    "a stream's types": ["_stream"],
    "intake and tests": ["_stream.intake", "_stream.alarms", "_stream.judging"],
    "parts": ["_stream.parts"],
    "pipeline": ["_stream.record", "_stream.pipeline", "_stream.stream"],
    "monitor": ["_serving", "monitor"],
    "input": ["_reading", "_sources"],
    "commands": ["_watch", "_cli", "__main__"],
}
LAYER_OF = {package: layer for layer, each in enumerate(LAYERS.values()) for package in each}


def name_of(path):
    parts = path.relative_to(PACKAGE).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


SOURCES = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]
MODULES = {name_of(path) for path in SOURCES}


def package_of(module):
    """The innermost that is listed."""
    return max((x for x in LAYER_OF if f"{module}.".startswith(f"{x}.")), key=len, default=None)


def import_statements(path):
    text = path.read_text()
    if path.suffix != ".py":
        pattern = r"^ *((?:from \S+ )?c?import (?:\([^)]*\)|.*))"
        text = "\n".join(re.findall(pattern, text, re.MULTILINE)).replace("cimport", "import")
    return [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]


def imported_by(path):
    folder = [PACKAGE.name, *path.relative_to(PACKAGE).parts[:-1]]
    for node in import_statements(path):
        start = []
        if isinstance(node, ast.ImportFrom):
            start = folder[: len(folder) + 1 - node.level] if node.level else []
            start += node.module.split(".") if node.module else []
        for alias in node.names:
            top, *parts = *start, *alias.name.split(".")
            if top == PACKAGE.name:
                yield ".".join(parts if ".".join(parts) in MODULES else parts[:-1])


@functools.cache
def graph():
    imports = {module: set() for module in MODULES}
    for path in SOURCES:
        imports[name_of(path)] |= set(imported_by(path)) - {name_of(path)}
    return imports


def test_every_module_is_in_a_layer_and_every_layer_is_in_use():
    assert {package_of(module) for module in MODULES - {""}} == set(LAYER_OF)


def test_imports_point_down():
    wrong = [
        (module, target)
        for module, targets in graph().items()
        for target in targets
        if module  # The package itself only gathers names.
        and (module, target) != ("_cli", "")  # For the version.
        and LAYER_OF.get(package_of(target), len(LAYERS)) > LAYER_OF[package_of(module)]
    ]
    assert wrong == []


def test_the_parts_of_a_stream_do_not_know_one_another():
    parts = {module for module in MODULES if module.startswith("_stream.parts.")}
    shared = {target for module in parts for target in graph()[module] & parts}
    assert shared == {f"_stream.parts.{name}" for name in ("part", "column", "first_window")}


def test_only_its_serving_looks_inside_a_stream():
    outside = {x: each for x, each in graph().items() if not x.startswith(("_stream", "_serving"))}
    used = {target for targets in outside.values() for target in targets if "_stream" in target}
    assert used == {"_stream.settings", "_stream.stream"}


def test_no_test_imports_a_benchmark_or_another_test():
    statements = (
        x for path in Path(__file__).parent.rglob("*.py") for x in import_statements(path)
    )
    assert [x for x in map(ast.unparse, statements) if re.search(r" benchmarks|\btest_", x)] == []


def test_there_is_no_cycle():
    assert set(graphlib.TopologicalSorter(graph()).static_order()) == MODULES


def test_cimports_are_read_too():
    assert {"_core.base.fixed", "_core.tables.table"} <= graph()["_core.measures.formulas"]
