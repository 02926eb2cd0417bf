"""What we know about logs: lines.toml and signatures.toml."""

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Signature:
    name: str
    cause: str
    fix: str
    patterns: tuple[re.Pattern[str], ...]
    after: re.Pattern[str] | None  # It counts only if an earlier line matched this.
    out_of_memory: bool


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    signatures: tuple[Signature, ...]  # The more specific come first.
    triggers: tuple[bytes, ...]
    kinds: dict[str, re.Pattern[str]]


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
    return Signature(
        name=name,
        cause=table["cause"],
        fix=table["fix"],
        # Apart, since one pattern that starts with plain text is far quicker than an alternation.
        patterns=tuple(map(re.compile, table["patterns"])),
        after=re.compile(table["after"]) if "after" in table else None,
        out_of_memory=table.get("out-of-memory", False),
    )
