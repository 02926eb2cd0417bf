"""`publish`: upload a folder of wheel sets, and render the index."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from build_support.base import console
from build_support.base.errors import Error, UsageError
from build_support.config.index import IndexSettings
from build_support.index.address import PLACEHOLDER, Address
from build_support.index.admission import Admission, admit
from build_support.index.batch import LocalWheel, read_batch
from build_support.index.catalog import METADATA, RECORD, Entry
from build_support.index.channel import Channel
from build_support.index.chooser import in_order_of_offer
from build_support.index.install import commands
from build_support.index.sets import is_canary
from build_support.index.site import Site
from build_support.index.stores import open_store
from build_support.index.stores.protocol import Progress, Store, each
from build_support.wheels.record import sidecar


@dataclass(frozen=True)
class Publication:
    location: str
    added: list[str]  # As `<variant>/<wheel>`.
    skipped: list[str]
    page: str | None = None  # None in a dry run, or if the index is private.
    install: tuple[str, ...] = ()  # A pip command for each variant that was given.


def publish(settings: IndexSettings, folder: Path | None, *, dry_run: bool = False) -> Publication:
    """Publish `folder/<variant>/*.whl`. With no folder, render what the store holds."""
    store = open_store(settings)
    site = Site(store, settings)
    batch = {local.entry.path: local for local in read_batch(folder)} if folder else {}
    entries = [local.entry for local in batch.values()]
    if store.remote and not settings.allow_canary and any(map(is_canary, entries)):
        raise UsageError(
            f"{folder} holds the canary's wheels, which are a test of the toolchain and not JAX.",
            "Move them away, or give `--allow-canary` to publish them to Azure too.",
        )
    if dry_run:
        return preview(store, entries)

    with site.editing() as channel:
        admission = admit(channel, entries)
        size = sum(entry.size for entry in admission.new)
        with console.transfer(f"{len(admission.new)} wheel(s) to upload", size) as progress:
            store_all(channel, admission, lambda e: _upload(channel, batch[e.path], progress))
    return publication(channel, admission, site.address)


def preview(store: Store, entries: list[Entry]) -> Publication:
    """What would be added, with no lock and no write."""
    channel = Channel(store)
    files = {entry.file.lower() for entry in entries}
    unknown = {path: path.rpartition("/")[2].lower() for path in channel.unknown()}
    channel.learn(path for path, file in unknown.items() if file in files or "pjrt" in file)
    return publication(channel, admit(channel, entries), None)


def publication(channel: Channel, admission: Admission, address: Address | None) -> Publication:
    added = sorted([entry.path for entry in admission.new] + [path for path, _ in admission.shared])
    skipped = [entry.path for entry in admission.present]
    if address is None or not address.readable:
        return Publication(channel.store.location, added, skipped)
    if address.files == PLACEHOLDER:
        local = Path(channel.store.location).as_uri()
        address = Address(local, local)
    given = [channel.entries[path] for path in added + skipped]
    jaxes = [entry for entry in channel.listed() if entry.file.startswith("jax-")]
    best = {wheels.variant: wheels for wheels in reversed(in_order_of_offer(given + jaxes))}
    install = tuple(
        commands(best[variant], address).pip
        if variant in best
        else f"pip install {address.pip_option(variant)} PROJECT==VERSION"
        for variant in sorted({entry.variant for entry in given})
    )
    page = f"{address.files}/index.html"
    return Publication(channel.store.location, added, skipped, page, install)


def store_all(channel: Channel, admission: Admission, put: Callable[[Entry], None]) -> None:
    """Plugins go last, so that a killed run never leaves one without its PJRT."""
    for plugins in (False, True):
        each(put, [e for e in admission.new if bool(e.pjrt) == plugins], channel.store.remote)
        for path, first in admission.shared:
            if bool(first.pjrt) == plugins:
                copy(channel, path, channel, channel.entries[first.path])


def _upload(channel: Channel, local: LocalWheel, progress: Progress) -> None:
    local.require_unchanged()
    path, beside = local.entry.path, sidecar(local.file)
    _place_record(channel, path, beside.read_bytes() if beside.is_file() else None)
    stored = channel.store.add(path, local.file, progress)
    _enter(channel, path, local.entry, local.metadata, stored)


def copy(channel: Channel, path: str, source: Channel, entry: Entry) -> None:
    """Copy a wheel inside the store, from another variant or channel."""
    _place_record(channel, path, source.read(entry.path + RECORD))
    stored = channel.store.copy(path, source.store, entry.path)
    metadata = source.read(entry.path + METADATA) if entry.metadata else None
    _enter(channel, path, entry, metadata, stored)


def _place_record(channel: Channel, path: str, data: bytes | None) -> None:
    """The record goes first, or a later run would take its wheel for one that has none."""
    if data is None:
        channel.delete(path + RECORD)
    else:
        channel.write(path + RECORD, data)


def _enter(channel: Channel, path: str, like: Entry, metadata: bytes | None, stored: bool) -> None:
    if stored and (metadata is not None or not like.metadata):
        now = datetime.now(UTC).replace(microsecond=0)
        fresh = replace(like, path=path, uploaded=now, yanked=None)
        channel.enter(channel.entries.get(path, fresh), metadata)
    # If only the answer to an upload was lost, its retry finds the name taken by the same bytes.
    elif channel.adopt(path).sha256 != like.sha256:
        raise Error(
            f"Something else stored {channel.store.location}/{path} during this run.",
            "Stop that other uploader, and give your wheel a higher `--build-tag`.",
        )
