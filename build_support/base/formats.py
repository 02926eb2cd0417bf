"""Reads what we store as JSON, and the data tables that we ship."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from build_support.base.errors import Error

Value = TypeVar("Value")


class _Stamp(msgspec.Struct):
    format: int


def decode_versioned(data: bytes, kind: type[Value], *, newest: int, name: str) -> Value:
    """A newer format is refused before it can be misread. Damage raises msgspec's own errors."""
    found = msgspec.json.decode(data, type=_Stamp).format
    if found > newest:
        raise Error(
            f"{name} has format {found}; this jax-wheels knows {newest}.", "Upgrade jax-wheels."
        )
    return msgspec.json.decode(data, type=kind)


def by_version(entries: Iterable[dict[str, Any]], kind: type[Value]) -> dict[str, Value]:
    """Each entry inherits what it leaves out from the one before."""
    table = {}
    facts: dict[str, Any] = {}
    for entry in entries:
        facts |= entry
        table[entry["version"]] = msgspec.convert(facts, kind)
    return table
