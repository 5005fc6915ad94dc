"""The layers of docs/architecture.md import one way."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = re.findall(
    r"^\| (`.*?`) \|.*\| (.*?) \|$", (ROOT / "docs/architecture.md").read_text(), re.M
)
LAYERS = [re.findall(r"`(\w+)", names) for names, _ in TABLE]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports():
    """(layer, imported module) for each import that runs when a module is loaded."""
    for path in (ROOT / "mintorus").rglob("*.py"):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.parse(path.read_text()).body if not layer.startswith("__") else []:
            if isinstance(node, ast.ImportFrom):
                yield from ((layer, f"{node.module}.{name.name}") for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((layer, name.name) for name in node.names)


def test_a_layer_imports_only_from_those_above_it():
    ours = {
        (layer, name.split(".")[1]) for layer, name in imports() if name.startswith("mintorus.")
    }
    assert [(a, b) for a, b in ours if RANK[b] > RANK[a]] == []


def test_only_the_stated_layers_import_cvxpy():
    allowed = {
        name
        for names, (_, knows) in zip(LAYERS, TABLE, strict=True)
        if knows != "no"
        for name in names
    }
    assert {layer for layer, name in imports() if name.startswith("cvxpy")} <= allowed
