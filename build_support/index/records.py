"""`show`: the build record of a wheel, on disk or published, and how two of them differ."""

import json
from pathlib import Path

import msgspec

from build_support.base import console
from build_support.base.errors import Error, UsageError
from build_support.config.index import IndexSettings
from build_support.index.admission import listing
from build_support.index.catalog import RECORD
from build_support.index.channel import Channel
from build_support.index.selection import select
from build_support.index.stores import existing_store
from build_support.wheels import record
from build_support.wheels.record import Record

Facts = dict[str, str]


def find_record(settings: IndexSettings, wheel: str) -> Record:
    """`wheel` is a file, or else a name or pattern that matches one wheel of the channel."""
    found = (
        record.read_record(Path(wheel)) if Path(wheel).is_file() else _published(settings, wheel)
    )
    if found is None:
        raise Error(
            f"{wheel} has no build record, so jax-wheels did not build it.",
            "`jax-wheels verify --static` tells what is inside a wheel.",
        )
    return found


def _published(settings: IndexSettings, wanted: str) -> Record | None:
    try:
        channel = Channel(existing_store(settings))
        channel.learn(channel.unknown())
        # A name stands for the same bytes in every variant.
        matches = {entry.file: entry for entry in select(channel.stored(), [wanted], [])}
    except UsageError as error:
        raise UsageError(f"There is no file {wanted}. {error.cause}", error.fix) from error
    if len(matches) > 1:
        raise UsageError(listing(f"`{wanted}` matches several:", sorted(matches)), "Name one.")
    (entry,) = matches.values()
    if entry.key is None:
        return None
    if beside := channel.read(entry.path + RECORD):
        return record.decode(beside, entry.path + RECORD)
    if channel.store.remote:
        console.say(f"Downloading {entry.file}, which holds its record")
    with channel.store.fetched(entry.path) as blob:
        return record.read_record(blob.file)


def facts_of(found: Record) -> Facts:
    """One line for each fact, such as `commits: xla`. Whatever a record gains shows up here."""
    facts: Facts = {}
    for name, value in msgspec.to_builtins(found).items():
        title = name.replace("gpu_", "GPU ").replace("cpu", "CPU").replace("_", " ")
        if isinstance(value, dict):
            facts |= {f"{title}: {key}": _text(item) for key, item in value.items()}
        elif value and name != "format":
            facts[title] = _text(value)
    return facts


def differences(first: Record, second: Record) -> dict[str, tuple[str | None, str | None]]:
    one, other = facts_of(first), facts_of(second)
    pairs = {name: (one.get(name), other.get(name)) for name in one | other}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value)
