"""Imports go one way, and each part loads only what it needs."""

import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("model", "service")
    for path in (ROOT / top).rglob("*.py")
}


def imported_by(module):
    """Our modules that it names, in a function or for its types too."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.ImportFrom) and node.module in FILES:
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (each if each in FILES else node.module for each in inner)


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_no_modules_or_packages_import_each_other(depth):
    graph = defaultdict(set)
    for module in FILES:
        for other in imported_by(module):
            importer, imported = (tuple(each.split(".")[:depth]) for each in (module, other))
            graph[importer] |= {imported} - {importer}
    assert len(list(TopologicalSorter(graph).static_order())) > 1  # a cycle raises


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("hir_service.cli", "torch numba numpy fastapi uvicorn redis duckdb"),
        ("hir_service.client", "torch numba numpy fastapi"),
        ("hir.api, hir_service.app", "hir.tables hir.data hir.training duckdb pyarrow matplotlib"),
    ],
)
def test_help_the_client_and_serving_load_no_more_than_they_need(modules, unwanted):
    code = f"import sys, {modules}; print(*sys.modules)"
    assert not set(unwanted.split()) & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
