"""Imports run one way, and the rules touch nothing."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"cli"},
    {"commands"},
    {"console", "observers", "ray_nodes"},
    {"client", "project", "connection", "showing", "examination"},
    {"actors"},
    {"rules", "backends", "workspace", "prompts"},
    {"bus", "settings_file", "launch"},
    {"config", "places", "processes"},
    {"errors", "text"},
]
MAY_MEET = LAYERS[3]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}
SOURCES = [
    *ROOT.glob("*.py"),
    *(path for name in LEVEL for path in (ROOT / name).rglob("*.py")),
]
IMPURE = {"os", "sys", "time", "datetime", "pathlib", "subprocess", "socket", "threading", "random", "sqlite3", "zmq"}


def imports(path):
    """The first part of each imported name, with a dot before those of this project."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.ImportFrom):
            parts = [*package[: len(package) - node.level + 1], *(node.module or "").split(".")]
            yield from (f".{parts[0] or alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", sorted(LEVEL))
def test_a_layer_imports_only_those_below_it(layer):
    for path in (path for path in SOURCES if path.relative_to(ROOT).parts[0].removesuffix(".py") == layer):
        for name in {name[1:] for name in imports(path) if name.startswith(".")} - {layer}:
            assert LEVEL[name] > LEVEL[layer] or {name, layer} <= MAY_MEET, f"{path.relative_to(ROOT)} imports {name}"


def test_every_top_level_module_has_a_layer():
    assert {path.stem for path in ROOT.glob("*.py")} <= LEVEL.keys()


def test_rules_do_no_io_and_read_no_clock():
    for path in (ROOT / "rules").rglob("*.py"):
        assert not {*IMPURE, ".processes", ".places"} & set(imports(path)), path
