"""Writes wire.schema.json, and the tables in events.md and wire.md, from the models: `python docs/write_wire.py`."""

import functools
import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from callboard import bus
from callboard.bus.codec import PROTOCOL
from callboard.bus.events import EVENTS, Event
from callboard.bus.model import Message
from callboard.bus.requests import Request

DOCS = Path(__file__).parent
MARK = "<!-- The rest is written by docs/write_wire.py. Edit the models in bus/, and run that. -->\n"
NEVER_SENT = {"Event", "Request", "Query", "Order", "BaseJob", "FromNode", "Shipment"}
"""Classes that are only there to be extended."""


class WireSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def bytes_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "contentEncoding": "base64", "description": "A msgpack bin."}


def messages() -> dict[str, type[Message]]:
    for module in pkgutil.iter_modules(bus.__path__, f"{bus.__name__}."):
        importlib.import_module(module.name)
    kinds = {tag: kind for tag, kind in Message.kinds.items() if kind.__module__.startswith(bus.__name__)}
    return {tag: kinds[tag] for tag in sorted(kinds) if tag not in NEVER_SENT}


@functools.cache
def schema() -> dict[str, Any]:
    kinds = messages()
    places, found = models_json_schema([(kind, "validation") for kind in kinds.values()], schema_generator=WireSchema)
    return {
        "$schema": WireSchema.schema_dialect,
        "title": "A Callboard frame",
        "description": "[protocol, id, tag, fields], packed with msgpack. Written by docs/write_wire.py.",
        "type": "array",
        "prefixItems": [{"const": PROTOCOL}, {"type": "string", "maxLength": 200, "pattern": "^[!-~]*$"}],
        "minItems": 4,
        "maxItems": 4,
        "oneOf": [
            {"prefixItems": [True, True, {"const": tag}, places[kind, "validation"]]} for tag, kind in kinds.items()
        ],
        **found,
    }


def schema_text() -> str:
    """One line for each message, so that a change to one is a change to one line."""
    whole = schema()
    plain = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in whole.items() if key not in ("oneOf", "$defs")]
    members = ",\n".join(f"  {json.dumps(member)}" for member in whole["oneOf"])
    models = ",\n".join(f"  {json.dumps(name)}: {json.dumps(model)}" for name, model in whole["$defs"].items())
    return "{\n" + ",\n".join([*plain, f'"oneOf": [\n{members}\n]', f'"$defs": {{\n{models}\n}}']) + "\n}\n"


def spell(field: dict[str, Any]) -> str:
    if "$ref" in field:
        return field["$ref"].rpartition("/")[2]
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if options := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(map(spell, options))
    if "items" in field:
        return f"list of {spell(field['items'])}"
    return "bytes" if "contentEncoding" in field else {"object": "map"}.get(field["type"], field["type"])


def fields(kind: type[Message], but: type[Message] = Message) -> dict[str, dict[str, Any]]:
    properties = schema()["$defs"][kind.__name__]["properties"]
    return {name: field for name, field in properties.items() if name not in but.model_fields}


def meaning(kind: type[Message]) -> str:
    return re.sub(r"\s+", " ", inspect.cleandoc(kind.__doc__ or ""))


def event_table() -> Iterator[str]:
    yield "| Type | Tag on the wire | Meaning | Its own fields |\n|---|---|---|---|"
    for name, kind in EVENTS.items():
        own = "<br>".join(f"`{name}`: {spell(field)}" for name, field in fields(kind, but=Event).items())
        yield f"| `{name}` | `{kind.__name__}` | {meaning(kind)} | {own} |"


def request_table() -> Iterator[str]:
    yield "| Tag | Roles | Fields (required ones in bold) | Notes |\n|---|---|---|---|"
    requests = [kind for kind in messages().values() if issubclass(kind, Request)]
    for kind in sorted(requests, key=lambda kind: kind.roles, reverse=True):
        names = (f"**`{name}`**" if field.is_required() else f"`{name}`" for name, field in kind.model_fields.items())
        roles = ", ".join(kind.roles) or "local socket only"
        yield f"| `{kind.__name__}` | {roles} | {', '.join(names)} | {meaning(kind)} |"


def files() -> dict[Path, str]:
    written = {DOCS / "wire.schema.json": schema_text()}
    for page, table in ((DOCS / "events.md", event_table()), (DOCS / "wire.md", request_table())):
        written[page] = "\n".join([page.read_text(encoding="utf-8").partition(MARK)[0] + MARK, *table, ""])
    return written


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
