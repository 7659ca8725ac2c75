"""Imports point one way, and every module has its place."""

import ast
import graphlib
import re
from pathlib import Path

import incremental_info

PACKAGE = Path(incremental_info.__file__).parent
PARTS = (
    "scores",
    "quality",
    "clusters",
    "columns",
    "segments",
    "challengers",
    "profiles",
    "retrains",
    "unassigned",
    "texts",
    "topics",
)
# From the bottom up. A module may import from its own part, and from the rows before its own.
LAYERS = [
    ["_core.base"],
    ["_core.tables"],
    ["_core.measures"],
    ["_core.detectors"],
    ["_core.selection"],
    ["_data"],
    ["_bins", "_windows", "_measures"],
    ["_reports.text"],
    ["_state"],
    ["_reports"],
    ["_tables"],
    ["_groups", "_means", "_river"],
    ["_cube"],
    ["_renumbering"],
    ["_comparing", "_differences", "_profiling"],
    ["_cluster_profiles"],
    ["batch", "metrics", "stats", "drift", "feature_selection", "spark"],
    ["sklearn", "_stream.curve", "_stream.findings"],
    ["_stream.version_tables", "_stream.samples", "_stream.matching", "_stream.losses"],
    ["_stream.rule", "_stream.timeline"],
    ["_stream.settings", "_stream.batch"],
    ["_stream.versions", "_stream.succession"],
    ["_stream.intake", "_stream.inputs"],
    ["_stream.alarms", "_stream.judging"],
    ["_stream.parts.part", "_stream.parts.first_window", "_stream.parts.score_tables"],
    ["_stream.parts.column"],
    [f"_stream.parts.{name}" for name in PARTS],
    ["_stream.record"],
    ["_stream.pipeline"],
    ["_stream.stream"],
    ["_serving"],
    ["monitor"],
    ["_reading"],
    ["_sources"],
    ["_watch"],
    ["_cli"],
    ["__main__"],
]
ROW_OF = {part: row for row, parts in enumerate(LAYERS) for part in parts}
# These only gather names, or check that the core is built.
FRONT_DOORS = {"", "_core", "_stream", "_stream.parts"}


def name_of(path):
    parts = path.relative_to(PACKAGE).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


SOURCES = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]
MODULES = {name_of(path) for path in SOURCES}


def part_of(module):
    return next((part for part in ROW_OF if f"{module}.".startswith(f"{part}.")), None)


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


def graph():
    imports = {module: set() for module in MODULES}
    for path in SOURCES:
        imports[name_of(path)] |= set(imported_by(path)) - {name_of(path)}
    return imports


def test_every_module_is_in_a_layer_and_every_layer_is_in_use():
    assert {part_of(module) for module in MODULES - FRONT_DOORS} == set(ROW_OF)


def test_imports_point_down():
    wrong = [
        (module, target)
        for module, targets in graph().items()
        for target in targets
        if module not in FRONT_DOORS
        and (module, target) != ("_cli", "")  # For the version.
        and part_of(target) != part_of(module)
        and ROW_OF.get(part_of(target), len(LAYERS)) >= ROW_OF[part_of(module)]
    ]
    assert wrong == []


def test_only_its_serving_looks_inside_a_stream():
    outside = {x: each for x, each in graph().items() if not x.startswith(("_stream", "_serving"))}
    used = {target for targets in outside.values() for target in targets if "_stream" in target}
    assert used == {"_stream.settings", "_stream.stream"}


def test_no_test_imports_a_benchmark():
    statements = (
        x for path in Path(__file__).parent.rglob("*.py") for x in import_statements(path)
    )
    assert [x for x in map(ast.unparse, statements) if " benchmarks" in x] == []


def test_there_is_no_cycle():
    assert set(graphlib.TopologicalSorter(graph()).static_order()) == MODULES


def test_cimports_are_read_too():
    assert {"_core.base.fixed", "_core.tables.table"} <= graph()["_core.measures.formulas"]
