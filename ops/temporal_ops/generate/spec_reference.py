"""The spec's editor schema and reference page."""

import json
from collections.abc import Iterator
from typing import Any

from temporal_ops.spec.model import Spec

Schema = dict[str, Any]

_INTRODUCTION = """\
# Every key of the spec

<!-- Generated from ops/temporal_ops/spec by `./task generate`. -->

[The spec](spec.md) explains the file itself. `[]` marks a list, and a key whose default is `required` must be given
when its parent is.
"""


def files() -> dict[str, str]:
    schema = Spec.model_json_schema() | {"patternProperties": {"^x-": {"description": "A home for YAML anchors."}}}
    return {"docs/cluster.schema.json": json.dumps(schema, indent=2) + "\n", "docs/reference.md": _page(schema)}


def _page(schema: Schema) -> str:
    lines = [_INTRODUCTION.rstrip()]
    for key, field in schema["properties"].items():
        lines += ["", f"## {key}", "", "| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
        lines += _rows(key, field, key in schema["required"], schema["$defs"])
    return "\n".join(lines) + "\n"


def _rows(path: str, field: Schema, required: bool, definitions: dict[str, Schema]) -> Iterator[str]:
    choices = _choices(field, definitions)
    meaning = field.get("description") or next((each["description"] for each in choices if "description" in each), "")
    default = "required" if required else "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
    kinds = " or ".join(dict.fromkeys(map(_kind, choices)))
    yield f"| `{path}` | {kinds} | {default} | {' '.join(meaning.split()).replace('|', '&#124;')} |"
    for choice in choices:
        members = _choices(choice["items"], definitions) if "items" in choice else [choice]
        for member in members:
            # A secret reference is explained once, in spec.md.
            if member.get("title") != "SecretRef":
                for key, child in member.get("properties", {}).items():
                    place = f"{path}{'[]' if 'items' in choice else ''}.{key}"
                    yield from _rows(place, child, key in member.get("required", ()), definitions)


def _choices(field: Schema, definitions: dict[str, Schema]) -> list[Schema]:
    options = field.get("anyOf") or field.get("oneOf") or [field]
    resolved = [definitions[each["$ref"].rpartition("/")[2]] if "$ref" in each else each for each in options]
    return [each for each in resolved if each.get("type") != "null"]


def _kind(schema: Schema) -> str:
    if schema.get("title") == "SecretRef":
        return "[secret](spec.md#secrets)"
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return ", ".join(f"`{value}`" for value in values)
    return {"object": "map", "array": "list", "string": "text"}.get(kind := schema.get("type", "any"), str(kind))
