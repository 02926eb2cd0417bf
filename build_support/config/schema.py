"""The JSON schema of `jax-wheels.toml`. `python -m build_support.config.schema` rewrites it."""

import json
from pathlib import Path
from typing import Any

import msgspec

from build_support.config.settings import Settings

SHIPPED = Path(__file__).with_name("jax-wheels.schema.json")


def render() -> str:
    # msgspec cannot write a default that is a path.
    paths = [f for f in msgspec.structs.fields(Settings) if isinstance(f.default, Path)]
    as_text = [(field.name, field.type, field.default.as_posix()) for field in paths]
    settings = msgspec.defstruct("Settings", as_text, bases=(Settings,))
    schema = msgspec.json.schema(settings, schema_hook=lambda _: {"type": "string"})
    top = schema["$defs"].pop("Settings") | {"title": "jax-wheels.toml", "$defs": schema["$defs"]}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | _as_toml(top), indent=2) + "\n"


def _as_toml(node: Any) -> Any:
    """TOML has no null, and we take a lone value for a list of one."""
    if isinstance(node, list | tuple):
        return [_as_toml(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_toml(value) for key, value in node.items() if value is not None}
    if {"type": "null"} in node.get("anyOf", ()):
        (kind,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        return kind | node
    if node.get("type") == "array":
        del node["type"]
        item = node.pop("items")
        return node | {"anyOf": [{"type": "array", "items": item}, item]}
    return node


if __name__ == "__main__":
    SHIPPED.write_bytes(render().encode())
