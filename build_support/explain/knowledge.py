"""Loads what we know about logs from lines.toml and failures/*.toml."""

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec


class Signature(msgspec.Struct, frozen=True, eq=False, rename="kebab", forbid_unknown_fields=True):
    name: str
    topic: str
    cause: str  # This and the fix may hold particulars, such as {header}.
    fix: str
    # They stay apart because Python searches for plain text far quicker than for `a|b`.
    patterns: tuple[re.Pattern[str], ...]
    after: re.Pattern[str] | None = None  # If given, an earlier line must have matched this.
    in_notes: bool = False  # The notes below a compiler's error can show it too.
    symptom: bool = False  # It can follow from any error, so it counts only if there is none.
    # The particulars are the named groups of the pattern that matched, and these:
    details: tuple[re.Pattern[str], ...] = ()  # Further groups, if the line has them.
    defaults: dict[str, str] = {}  # What to say for a particular that the line leaves out.
    choices: dict[str, dict[str, re.Pattern[str]]] = {}  # Values that the words only imply.
    out_of_memory: bool = False

    def particulars(self, line: str) -> dict[str, str] | None:
        """What the line says of this failure, or None if it does not show this failure."""
        for pattern in self.patterns:
            if match := pattern.search(line):
                break
        else:
            return None
        found = match.groupdict()
        for detail in self.details:
            if more := detail.search(line):
                found |= more.groupdict()
        for name, values in self.choices.items():
            fitting = [value for value, words in values.items() if words.search(match[0])]
            if not fitting:
                return None
            found[name] = fitting[0]
        return found

    def worded(self, text: str, particulars: dict[str, str]) -> str:
        """The cause or the fix, with the particulars filled in."""
        return text.format_map(self.defaults | particulars)


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    signatures: tuple[Signature, ...]  # The more specific ones come first.
    triggers: tuple[bytes, ...]  # The words that make a line worth reading.
    prefixes: re.Pattern[str]  # All that other programs have put before a line.
    kinds: dict[str, re.Pattern[str]]  # The kinds of line, such as an error or a warning.


@functools.cache
def load_knowledge() -> Knowledge:
    folder = Path(__file__).parent
    lines = _read(folder / "lines.toml")
    files = sorted(folder.glob("failures/*.toml"))
    return Knowledge(
        signatures=tuple(signature for file in files for signature in _signatures(file)),
        triggers=tuple(word.encode() for word in lines["triggers"]),
        prefixes=re.compile(f"(?:{'|'.join(lines['prefixes'])})*"),
        kinds={kind: re.compile("|".join(patterns)) for kind, patterns in lines["kinds"].items()},
    )


def _read(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8"))


def _signatures(file: Path) -> list[Signature]:
    tables = _read(file)
    topic = tables.pop("title")
    rows = [{"name": name, "topic": topic, **table} for name, table in tables.items()]
    return msgspec.convert(rows, list[Signature], dec_hook=lambda _, pattern: re.compile(pattern))
