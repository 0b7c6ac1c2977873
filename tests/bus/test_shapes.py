"""A stored shape changes only with a migration. Run this file to record the shapes again, once that is written."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Literal

import pytest
from pydantic import TypeAdapter, create_model

from callboard.actors.hub.process import ACTORS
from callboard.actors.node.store import Conversation, Kept
from callboard.bus.journal import FORMAT
from callboard.bus.model import Message
from callboard.bus.requests import Request

RECORD = Path(__file__).with_name("released") / "shapes.json"
KEYWORDS = {"$ref", "type", "enum", "const", "anyOf", "oneOf", "items", "prefixItems", "additionalProperties"}


def stored_types():
    found = {"node file: answer": Kept, "node file: conversation": Conversation}
    for name, actor in ACTORS.items():
        if kind := getattr(actor, "kind", None):
            found |= {f"{name}.{field.name}": field.type for field in fields(kind) if not field.metadata}
    for tag, kind in Message.kinds.items():
        # Views and requests are not stored, but for those that the hub posts to itself, which no role may send.
        passing = kind.__module__.endswith((".views", ".requests")) or (issubclass(kind, Request) and kind.roles)
        if kind.durable and kind.__module__.startswith("callboard.") and not passing:
            found[tag] = kind
    return found


def bare(schema):
    """Only what decides whether stored data can be read."""
    if isinstance(schema, list):
        return [bare(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: bare(value) for key, value in schema.items() if key in KEYWORDS}
    if "properties" in schema:
        kept["properties"] = {name: bare(each) for name, each in schema["properties"].items()}
        kept["required"] = schema.get("required", [])
    return kept


def shapes(types):
    roots, named = TypeAdapter.json_schemas([(name, "validation", TypeAdapter(kind)) for name, kind in types.items()])
    models = {f"#/$defs/{name}": bare(each) for name, each in named.get("$defs", {}).items()}
    return {name: bare(each) for (name, _), each in roots.items()} | models


def choices(shape, known):
    if "$ref" in shape:
        return choices(known[shape["$ref"]], known)
    if union := shape.get("anyOf") or shape.get("oneOf"):
        return [choice for each in union for choice in choices(each, known)]
    return [{"type": shape.get("type"), "const": value} for value in shape.get("enum", ())] or [shape]


def breaks(before, after):
    """The places where data in the shapes `before` does not fit the shapes `after`."""

    def within(place, old, new):
        for choice in choices(old, before):
            yield from min((list(one(place, choice, each)) for each in choices(new, after)), key=len)

    def one(place, old, new):
        widened = (old.get("type"), new.get("type")) == ("integer", "number")
        if (old.get("type") != new.get("type") and not widened) or new.get("const", old.get("const")) != old.get(
            "const"
        ):
            yield f"{place} has another type"
            return
        yield from (
            f"{place}.{name} needs a default"
            for name in new.get("required", ())
            if name not in old.get("properties", ())
        )
        for name, shape in old.get("properties", {}).items():
            if name in new.get("properties", ()):
                yield from within(f"{place}.{name}", shape, new["properties"][name])
            else:
                yield f"{place}.{name} is gone"
        for key in ("items", "additionalProperties"):
            if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
                yield from within(f"{place}[]", old[key], new[key])
        if old.get("prefixItems") != new.get("prefixItems"):
            yield f"{place} has other parts"

    found = []
    for name in (name for name in before if not name.startswith("#")):
        found += within(name, before[name], after[name]) if name in after else [f"{name} is gone"]
    return found


def test_what_this_format_has_stored_still_fits():
    record = json.loads(RECORD.read_text())
    advice = f"Write a step in bus/migrations (under a new FORMAT, if {FORMAT} is released), then run {__file__}."
    assert record["format"] == FORMAT and not breaks(record["shapes"], shapes(stored_types())), advice


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ({"size": (int, 0), "kind": (Literal["a", "b"], "a"), "more": (str, "")}, []),
        ({"size": (float | None, 0), "kind": (Literal["a", "b", "c"], "a")}, []),
        ({"count": (int, 0), "kind": (Literal["a", "b"], "a")}, ["state[].size is gone"]),
        ({"size": (str, ""), "kind": (Literal["a", "b"], "a")}, ["state[].size has another type"]),
        ({"size": (int, 0), "kind": (Literal["a"], "a")}, ["state[].kind has another type"]),
        ({"size": (int, 0), "kind": (str, "a"), "more": (str, ...)}, ["state[].more needs a default"]),
    ],
)
def test_only_a_change_that_old_data_does_not_fit_is_found(now, found):
    old = create_model("Old", size=(int, 0), kind=(Literal["a", "b"], "a"))
    assert breaks(shapes({"state": dict[str, old]}), shapes({"state": dict[str, create_model("New", **now)]})) == found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(shape)}" for name, shape in sorted(shapes(stored_types()).items()))
    RECORD.write_text(f'{{"format": {FORMAT}, "shapes": {{\n' + ",\n".join(lines) + "\n}}\n")
