"""JSON Schemas of the files that people write, for their editors."""

import json
import os
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import TupleSchema

from sowloop.model.form import Form
from sowloop.model.ontology import OntologyFile
from sowloop.model.terms import Item, Sow
from sowloop.settings import Settings
from sowloop.store.project import Project

FORMS: dict[str, tuple[type[Form], str]] = {
    "sow": (Sow, "sow"),
    "item": (Item, "backlog"),
    "ontology": (OntologyFile, "sow/ontology"),
    "settings": (Settings, "."),
}
"""Each kind of file: its form, and its folder."""


class _AsPeopleWrite(GenerateJsonSchema):
    def tuple_schema(self, schema: TupleSchema) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"]]} if "items" in several else several

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema(kind: str) -> dict[str, Any]:
    generated = FORMS[kind][0].model_json_schema(schema_generator=_AsPeopleWrite)
    return {"$schema": GenerateJsonSchema.schema_dialect, **generated}


def schema_comment(project: Project, kind: str) -> str:
    """Write a kind's schema beside the terms, and return the line that points an editor at it."""
    path = project.root / f"sow/schemas/{kind}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / ".gitignore").write_text("*\n")
    path.write_text(json.dumps(schema(kind), indent=2) + "\n")
    return f"# yaml-language-server: $schema={os.path.relpath(path, project.root / FORMS[kind][1])}\n"
