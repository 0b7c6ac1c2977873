"""Imports run one way, and the rules touch nothing."""

import ast
import graphlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"cli"},
    {"commands"},
    {"terminal"},
    {"console", "observers", "ray_nodes"},
    {"client"},
    {"actors"},
    {"forges", "notifying"},
    {"checks"},
    {"rules", "backends", "workspace", "prompts"},
    {"bus", "detection", "launch", "sandbox"},
    {"config", "places", "processes"},
    {"errors", "text"},
]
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
            assert LEVEL[name] > LEVEL[layer], f"{path.relative_to(ROOT)} imports {name}"


def test_every_top_level_module_has_a_layer():
    assert {path.stem for path in ROOT.glob("*.py")} <= LEVEL.keys()


def test_rules_do_no_io_and_read_no_clock():
    for path in (ROOT / "rules").rglob("*.py"):
        assert not {*IMPURE, ".processes", ".places"} & set(imports(path)), path


def modules_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            place = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            named = [place / f"{alias.name}.py" for alias in node.names]
            yield from (file for file in (place.with_suffix(".py"), *named) if file.is_file())


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({path: set(modules_imported_by(path)) for path in SOURCES})
    assert set(order.static_order()) == set(SOURCES)


def test_the_wheel_holds_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {".".join(("callboard", *path.parent.relative_to(ROOT).parts)) for path in SOURCES}


def test_a_command_can_start_its_hub_before_the_argument_parser_is_loaded():
    code = "import sys, callboard.cli; sys.exit('typer' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0
