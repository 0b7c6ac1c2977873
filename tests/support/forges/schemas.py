"""GitHub's published schemas, against which each request to its stand-in and each reply is checked."""

import json
from functools import cache

import graphql
import jsonschema
import pytest
from install_servers import SCHEMAS

EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def _published(path):
    if not (file := SCHEMAS / "node_modules/@octokit" / path).exists():
        pytest.skip("GitHub's schemas are not installed: run `python tests/install_servers.py`")
    return file.read_text(encoding="utf-8")


@cache
def graphql_schema():
    return graphql.build_schema(_published("graphql-schema/schema.graphql"), assume_valid=True)


@cache
def openapi():
    return json.loads(_published("openapi/generated/api.github.com.json"), object_hook=_with_null)


def _with_null(schema):
    """OpenAPI 3.0's `nullable`, as JSON Schema says it."""
    if schema.get("nullable") is True:
        return {"anyOf": [{**schema, "nullable": False}, {"type": "null"}]}
    return schema


def _resolved(node):
    while "$ref" in node:
        path = node["$ref"].split("/")[1:]
        node = openapi()
        for part in path:
            node = node[part]
    return node


def _validate(value, schema):
    jsonschema.Draft7Validator({"allOf": [schema], "components": openapi()["components"]}).validate(value)


def _operation(key):
    method, path = key.split()
    return openapi()["paths"][path][method.lower()]


def check_request(key, query, body):
    operation = _operation(key)
    parameters = {each["name"]: each for each in map(_resolved, operation.get("parameters", ()))}
    for name, value in query.items():
        schema = _resolved(parameters[name]["schema"])
        _validate(int(value) if schema["type"] == "integer" else value, schema)
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        assert body.keys() <= schema["properties"].keys()
        _validate(body, schema)


def checked_reply(key, status, body):
    """`body` with every required field added. A status or a field that GitHub does not publish is an error."""
    reply = _resolved(_operation(key)["responses"][str(status)])
    if "content" not in reply:
        return body
    schema = reply["content"]["application/json"]["schema"]
    whole = _filled(schema, body)
    _validate(whole, schema)
    return whole


def _filled(schema, given=...):
    schema = _resolved(schema)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        if given is None or (given is ... and {"type": "null"} in choices):
            return None
        for choice in choices[:-1]:
            try:
                return _filled(choice, given)
            except KeyError:
                continue
        return _filled(choices[0] if choices[-1] == {"type": "null"} else choices[-1], given)
    if isinstance(given, list):
        return [_filled(schema["items"], each) for each in given]
    if schema.get("type", "object") != "object":
        return schema.get("enum", [EMPTY[schema["type"]]])[0] if given is ... else given
    fields = dict.fromkeys(schema.get("required", ()), ...) | ({} if given is ... else given)
    return {name: _filled(schema["properties"][name], value) for name, value in fields.items()}
