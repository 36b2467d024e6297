"""Imports point one way, as docs/architecture.md lists the layers."""

import ast
import re

from ..docs_examples import ROOT

PACKAGE = ROOT / "pytest_forklab"
KNOW_PYTEST = {"plugin", "planning", "cli"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        *package, _ = parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                below = [*package[: len(package) - node.level + 1], *(node.module or node.names[0].name).split(".")]
                yield parts[0], below[0], path
            elif isinstance(node, ast.Import | ast.ImportFrom):
                name = (node.names[0].name if isinstance(node, ast.Import) else node.module).partition(".")[0]
                if name in ("pytest", "_pytest"):
                    yield parts[0], name, path


def test_each_layer_imports_only_from_those_above_it_in_the_table():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", table, re.MULTILINE)
    wrong = set()
    for layer, imported, path in imports():
        if imported == "_pytest":
            allowed = path.name == "internals.py"
        elif imported == "pytest":
            allowed = layer in KNOW_PYTEST
        else:
            allowed = layer in ("__init__", imported) or (
                layer != "verify" and layers.index(imported) < layers.index(layer)
            )
        wrong |= set() if allowed else {f"{path.relative_to(PACKAGE)} imports {imported}"}
    assert sorted(wrong) == []
