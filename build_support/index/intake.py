"""Puts admitted wheels into a channel, in an order that a kill cannot harm."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from build_support.base.errors import Error
from build_support.index.admission import Admission, listing
from build_support.index.batch import LocalWheel
from build_support.index.catalog import METADATA, RECORD, Entry
from build_support.index.channel import Channel
from build_support.index.places import LAYERS, layer_of
from build_support.index.stores.protocol import Progress, Store, each
from build_support.wheels.record import sidecar


def store_all(channel: Channel, admission: Admission, put: Callable[[Entry], None]) -> None:
    """Yanks go first and plugins last, so a killed run offers nothing yanked or without a PJRT."""
    earlier = [first for _, first in admission.shared if first.path in channel.entries]
    require_intact(channel.store, earlier)
    for path, reason in admission.yanks.items():
        channel.set_yanked(path, reason)
    for layer in LAYERS:
        each(put, [e for e in admission.new if layer_of(e) == layer], channel.store.remote)
        for path, first in admission.shared:
            if layer_of(first) == layer:
                copy(channel, path, channel, channel.entries[first.path])


def has_changed(store: Store, entry: Entry) -> bool:
    """Reads the whole wheel."""
    digest = hashlib.sha256()
    with store.stream(entry.path) as stream:
        for chunk in stream.chunks if stream else ():
            digest.update(chunk)
    return digest.hexdigest() != entry.sha256


def require_intact(store: Store, entries: Iterable[Entry]) -> None:
    """A copy inside the store would spread damage, so its source is read first."""
    unique = list({entry.path: entry for entry in entries}.values())
    changed = each(lambda entry: has_changed(store, entry), unique, store.remote)
    if damaged := [entry.path for entry, bad in zip(unique, changed, strict=True) if bad]:
        raise Error(
            listing(f"Nothing was copied. These are damaged in {store.location}:", damaged),
            "Delete each from the store, and publish the same file again.",
        )


def upload(channel: Channel, local: LocalWheel, progress: Progress) -> None:
    local.require_unchanged()
    path, beside = local.entry.path, sidecar(local.file)
    _place_record(channel, path, beside.read_bytes() if beside.is_file() else None)
    stored = channel.store.add(path, local.file, progress)
    _enter(channel, path, local.entry, local.metadata, stored)


def copy(channel: Channel, path: str, source: Channel, entry: Entry) -> None:
    """Copy a wheel inside the store, from another variant or channel."""
    _place_record(channel, path, source.read(entry.path + RECORD))
    stored = channel.store.copy(path, source.store, entry.path)
    metadata = source.read(entry.path + METADATA) or b""
    sound = hashlib.sha256(metadata).hexdigest() == entry.metadata
    _enter(channel, path, entry, metadata if sound else None, stored)


def _place_record(channel: Channel, path: str, data: bytes | None) -> None:
    """The record goes first, or a later run would take its wheel for one that has none."""
    if data is None:
        channel.delete(path + RECORD)
    else:
        channel.write(path + RECORD, data)


def _enter(channel: Channel, path: str, like: Entry, metadata: bytes | None, stored: bool) -> None:
    if stored and (metadata is not None or not like.metadata):
        fresh = replace(like, path=path, uploaded=datetime.now(UTC).replace(microsecond=0))
        channel.enter(channel.entries.get(path, fresh), metadata)
        return
    # If only the answer to an upload was lost, its retry finds the name taken by the same bytes.
    found = channel.adopt(path)
    if found is None or found.sha256 != like.sha256:
        raise Error(
            f"Something else has taken the name {channel.store.location}/{path}.",
            "Move that file away, or give your wheel a higher `--build-tag`.",
        )
