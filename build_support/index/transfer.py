"""Puts admitted wheels into a channel: the wheel, then its metadata, then its entry."""

from collections.abc import Callable
from datetime import UTC, datetime

import msgspec

from build_support.base.errors import Error
from build_support.index.admission import Admission
from build_support.index.batch import Local
from build_support.index.catalog import METADATA, RECORD, Entry
from build_support.index.channel import Channel
from build_support.index.parallel import each
from build_support.index.store import Progress
from build_support.wheels.record import sidecar


def carry_out(channel: Channel, admission: Admission, put: Callable[[Entry], None]) -> None:
    """Plugins go last, so that whoever lists what a killed run left lists none without its set."""
    for plugins in (False, True):
        each(put, [e for e in admission.new if bool(e.pjrt) == plugins], channel.store.remote)
        for path, first in admission.shared:
            if bool(first.pjrt) == plugins:
                copy(channel, path, channel, channel.entries[first.path])


def upload(channel: Channel, local: Local, progress: Progress) -> None:
    local.require_unchanged()
    path = local.entry.path
    beside = sidecar(local.file)
    _place_record(channel, path, beside.read_bytes() if beside.is_file() else None)
    stored = channel.store.add(path, local.file, progress)
    _enter(channel, path, local.entry, local.metadata, stored)


def copy(channel: Channel, path: str, source: Channel, entry: Entry) -> None:
    """Inside the store, from another variant or channel."""

    def companion(end: str) -> bytes | None:
        return source.store.read(entry.path + end) if entry.path + end in source.names else None

    _place_record(channel, path, companion(RECORD))
    stored = channel.store.copy(path, source.store, entry.path)
    _enter(channel, path, entry, companion(METADATA) if entry.metadata else None, stored)


def _place_record(channel: Channel, path: str, data: bytes | None) -> None:
    # Ahead of its wheel, which a later run would otherwise take for one with no record.
    if data is None:
        channel.delete(path + RECORD)
    else:
        channel.write(path + RECORD, data)


def _enter(channel: Channel, path: str, like: Entry, metadata: bytes | None, stored: bool) -> None:
    if stored and (metadata is not None or not like.metadata):
        now = datetime.now(UTC).replace(microsecond=0)
        fresh = msgspec.structs.replace(like, path=path, uploaded=now, yanked=None)
        channel.enter(channel.entries.get(path, fresh), metadata)
    # A retry finds the name taken by its own first try, if only the answer to that was lost.
    elif channel.adopt(path).sha256 != like.sha256:
        raise Error(
            f"Something else stored {channel.store.location}/{path} during this run.",
            "Stop that other uploader, and give your wheel a higher `--build-tag`.",
        )
