"""Reads the architect's module map."""

import graphlib
import re
import unicodedata

from ...bus.work import Module
from ...text import clip
from . import markup
from .labels import MAX_VALUE
from .markup import Unreadable, array, field, phrase, phrases, table

MAX_MODULE_NAME = 40

_RESPONSIBILITY = ("responsibility", "responsibilities", "description", "purpose")


def read_modules(text: str) -> tuple[Module, ...]:
    """The last module map in a reply. Raises Unreadable unless it is whole and has no cycle."""
    modules = [_module(table(entry), number) for number, entry in enumerate(_module_entries(text), 1)]
    graph: dict[str, tuple[str, ...]] = {}
    for module in modules:
        if module.name in graph:
            raise Unreadable(f'Two modules are called "{module.name}".')
        graph[module.name] = module.depends_on
    for module in modules:
        if unknown := [name for name in module.depends_on if name not in graph]:
            raise Unreadable(f'Module "{module.name}" depends on "{unknown[0]}", which is not in the map.')
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise Unreadable(f"The modules form a cycle: {clip(' -> '.join(error.args[1]), MAX_VALUE)}.") from None
    return tuple(modules)


def _module_entries(text: str) -> list[object]:
    reader = markup.JsonReader()
    for span in reversed(list(markup.json_spans(markup.tidy(text)))):
        if not re.search("modules|responsibilit", span.source, re.IGNORECASE):
            continue
        value = reader.read(span)
        entries = array(table(value).get("modules", value))
        names = [phrase(field(table(entry), ("name", "module"))) for entry in entries]
        meant = "modules" in table(value) or any(field(table(entry), _RESPONSIBILITY) for entry in entries)
        if meant and not all(map(markup.is_placeholder, names)):
            return entries
    raise Unreadable('The reply holds no module map: JSON with a list of "modules".')


def _module(entry: dict[str, object], number: int) -> Module:
    name = _slug(phrase(field(entry, ("name", "module"))))
    responsibility = phrase(field(entry, _RESPONSIBILITY))
    if not name or not responsibility:
        raise Unreadable(f'Module {number} needs a "name" in letters or digits, and a "responsibility".')
    if name == "lead":
        raise Unreadable('A module cannot be called "lead", because dev-lead is taken.')
    needs = phrases(field(entry, ("dependson", "dependencies", "depends", "deps", "needs")))
    return Module(
        name=name,
        responsibility=responsibility,
        stack=phrase(field(entry, ("stack", "tech"))).replace("\n", ", "),
        paths=phrases(field(entry, ("paths", "path", "files"))),
        depends_on=tuple(dict.fromkeys(map(_slug, needs))),
    )


def _slug(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name[:MAX_VALUE]).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_MODULE_NAME].rstrip("-")
