"""`publish`: upload a folder of wheel sets, and render the index."""

from dataclasses import dataclass
from pathlib import Path

from build_support.base import console
from build_support.base.errors import UsageError
from build_support.config.index import IndexSettings
from build_support.index import transfer
from build_support.index.address import PLACEHOLDER, Address
from build_support.index.admission import Admission, admit
from build_support.index.batch import read_batch
from build_support.index.catalog import Entry
from build_support.index.channel import Channel
from build_support.index.chooser import in_order_of_offer
from build_support.index.install import commands
from build_support.index.sets import is_canary
from build_support.index.site import Site
from build_support.index.store import Store
from build_support.index.target import open_store


@dataclass(frozen=True)
class Outcome:
    location: str
    added: list[str]  # As `<variant>/<wheel>`.
    skipped: list[str]
    page: str | None = None  # None in a dry run, or if the index is private.
    install: tuple[str, ...] = ()  # A pip command for each variant that was given.


def publish(settings: IndexSettings, folder: Path | None, *, dry_run: bool = False) -> Outcome:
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
        return rehearse(store, entries)

    with site.editing() as channel:
        admission = admit(channel, entries)
        size = sum(entry.size for entry in admission.new)
        with console.transfer(f"{len(admission.new)} wheel(s) to upload", size) as progress:
            transfer.carry_out(
                channel, admission, lambda e: transfer.upload(channel, batch[e.path], progress)
            )
    return outcome(channel, admission, site.address)


def rehearse(store: Store, entries: list[Entry]) -> Outcome:
    """What would be added, with no lock and no write."""
    channel = Channel(store)
    files = {entry.file.lower() for entry in entries}
    unknown = {path: path.rpartition("/")[2].lower() for path in channel.unknown()}
    channel.learn(path for path, file in unknown.items() if file in files or "pjrt" in file)
    return outcome(channel, admit(channel, entries), None)


def outcome(channel: Channel, admission: Admission, address: Address | None) -> Outcome:
    added = sorted([entry.path for entry in admission.new] + [path for path, _ in admission.shared])
    skipped = [entry.path for entry in admission.present]
    if address is None or not address.readable:
        return Outcome(channel.store.location, added, skipped)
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
    return Outcome(channel.store.location, added, skipped, page, install)
