"""Loads what we know about logs from lines.toml and signatures.toml."""

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec


class Signature(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    name: str
    cause: str
    fix: str
    # They stay apart because Python searches for plain text far quicker than for `a|b`.
    patterns: tuple[re.Pattern[str], ...]
    after: re.Pattern[str] | None = None  # If given, an earlier line must have matched this.
    out_of_memory: bool = False


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    signatures: tuple[Signature, ...]  # The more specific ones come first.
    triggers: tuple[bytes, ...]  # The words that make a line worth reading.
    kinds: dict[str, re.Pattern[str]]  # The kinds of line, such as an error or a warning.


@functools.cache
def load_knowledge() -> Knowledge:
    lines = _read("lines.toml")
    return Knowledge(
        signatures=tuple(_signature(*item) for item in _read("signatures.toml").items()),
        triggers=tuple(word.encode() for word in lines["triggers"]),
        kinds={kind: re.compile("|".join(patterns)) for kind, patterns in lines["kinds"].items()},
    )


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _signature(name: str, table: dict[str, Any]) -> Signature:
    fields = {"name": name, **table}
    return msgspec.convert(fields, Signature, dec_hook=lambda _, pattern: re.compile(pattern))
