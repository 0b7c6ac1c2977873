"""Finds the packages of a repository, and the tool that looks after each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .folder import Folder
from .tools import MARKERS, TOOLS, Tool

MAX_DEPTH = 4

_NOT_THE_PRODUCT = re.compile(
    r"_.*|(.*[-_.])?(examples?|samples?|demos?|fixtures?|templates?|playgrounds?|bench(es|marks?)?|fuzz|e2e)|"
    r"(examples?|perf)[-_].*|tests?|specs?|testdata|docs?|documentation|website|site|android|ios|archived?",
    re.I,
)


@dataclass(frozen=True)
class Package:
    folder: Folder
    tool: Tool
    workspace: Folder | None
    """The folder above whose set-up installs this package too."""


def packages_in(folder: Folder) -> list[Package]:
    """One for each language. Within a language, the first tool of the table that claims the folder has it."""
    found: dict[str, Package] = {}
    for tool in TOOLS:
        if tool.language not in found and (home := tool.workspace(folder)) and tool.claims(home):
            found[tool.language] = Package(folder, tool, home)
    for tool in TOOLS:
        if tool.language not in found and tool.claims(folder):
            found[tool.language] = Package(folder, tool, None)
    return list(found.values())


def packages_below(root: Folder) -> Iterator[Package]:
    """Examples, fixtures and documentation are left out, since their tests do not judge the product."""
    for folder in root.walk(_may_hold_packages):
        if folder is not root and folder.files(*MARKERS):
            yield from packages_in(folder)


def _may_hold_packages(folder: Folder) -> bool:
    if folder.name.count("/") >= MAX_DEPTH:
        return False
    if not _NOT_THE_PRODUCT.fullmatch(folder.path.name):
        return True
    # Whatever a workspace's own member is called, it is part of the product.
    return bool(folder.files(*MARKERS)) and any(tool.workspace(folder) for tool in TOOLS)
