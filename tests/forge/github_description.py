"""GitHub's own descriptions of its APIs, from npm, to which the stand-in holds each request and reply."""

import json
import sys
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator

TOOLS = Path(__file__).parents[2] / ".tools/github"
_PLAIN = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


def _as_json_schema(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema lists the type null."""
    if node.get("nullable") is True:
        return {"anyOf": [{key: value for key, value in node.items() if key != "nullable"}, {"type": "null"}]}
    return node


@cache
def _rest():
    text = (TOOLS / "node_modules/@octokit/openapi/generated/api.github.com.json").read_text()
    return json.loads(text, object_hook=_as_json_schema)


@cache
def _graphql():
    sys.path.append(str(TOOLS / "python"))
    import graphql

    found = json.loads((TOOLS / "node_modules/@octokit/graphql-schema/schema.json").read_text())
    return graphql, graphql.build_client_schema(found.get("data", found), assume_valid=True)


def execute(query, variables, root):
    """Run a query against GitHub's schema. Any error is the client's, or the stand-in's."""
    graphql, schema = _graphql()
    result = graphql.graphql_sync(schema, query, root, variable_values=variables)
    refusals = [error.original_error for error in result.errors or ()]
    assert all(hasattr(each, "reply") for each in refusals), result.errors
    errors = [{"type": "UNPROCESSABLE", **each.reply[1]} for each in refusals]
    return {"data": result.data, **({"errors": errors} if errors else {})}


def check_request(template, request):
    operation = _rest()["paths"][template][request.method.lower()]
    declared = {each["name"]: each for each in map(_resolved, operation.get("parameters", ())) if each["in"] == "query"}
    for name, value in request.query.items():
        schema = _resolved(declared[name]["schema"])
        _validate(schema, int(value) if schema["type"] == "integer" else value)
    if request.method != "GET":
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        _completed(schema, request.body)
        _validate(schema, request.body)


def checked_reply(template, method, status, content):
    """Return the reply with all the other fields that GitHub's always has."""
    described = _resolved(_rest()["paths"][template][method.lower()]["responses"][str(status)])
    if "content" not in described:
        return content
    schema = described["content"]["application/json"]["schema"]
    content = _completed(schema, content)
    _validate(schema, content[:3] if isinstance(content, list) else content)  # the rest are made alike
    return content


def _validate(schema, value):
    Draft4Validator({**schema, "components": _rest()["components"]}).validate(value)


def _resolved(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = _rest()["components"][kind][name]
    return node


def _completed(schema, value=...):
    """Fill in what is required. Raises KeyError for a field that the description doesn't have."""
    schema = _resolved(schema)
    choices = list(map(_resolved, schema.get("anyOf") or schema.get("oneOf") or ()))
    if choices and "properties" not in schema:
        if value is ... and {"type": "null"} in choices:
            return None
        fitting = (
            each for each in choices if isinstance(value, dict) and value.keys() <= each.get("properties", {}).keys()
        )
        return _completed(next(fitting, choices[0]), value)
    if isinstance(value, list):
        return [_completed(schema["items"], each) for each in value]
    if isinstance(value, dict) or (value is ... and schema.get("type", "object") == "object"):
        given = {**dict.fromkeys(schema.get("required", ()), ...), **({} if value is ... else value)}
        return {name: _completed(schema["properties"][name], each) for name, each in given.items()}
    if value is not ...:
        return value
    return (
        "2020-01-01T00:00:00Z"
        if schema.get("format") == "date-time"
        else schema.get("enum", [_PLAIN[schema["type"]]])[0]
    )
