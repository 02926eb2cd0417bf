"""`publish`: upload a folder of wheel sets, and render the index."""

from dataclasses import dataclass
from pathlib import Path

from build_support.base import console
from build_support.base.errors import UsageError
from build_support.config.index import IndexSettings
from build_support.index import advice
from build_support.index.address import PLACEHOLDER, Address
from build_support.index.admission import Admission, admit
from build_support.index.batch import read_batch
from build_support.index.catalog import Entry
from build_support.index.channel import Channel
from build_support.index.intake import store_all, upload
from build_support.index.places import is_canary
from build_support.index.site import Site
from build_support.index.stores import open_store
from build_support.index.stores.protocol import Store


@dataclass(frozen=True)
class Publication:
    location: str
    added: list[str]  # As `<variant>/<wheel>`.
    skipped: list[str]
    pruned: list[str]  # These were passed over.
    notes: list[str]
    page: str | None = None  # None in a dry run, or if nobody can read the index.
    install: tuple[str, ...] = ()  # A pip command for each variant that was given.


def publish(settings: IndexSettings, folder: Path | None, *, dry_run: bool = False) -> Publication:
    """Publish `folder/<variant>/*.whl`. With no folder, render what the store holds."""
    store = open_store(settings)
    site = Site(store, settings)
    if folder and not store.remote:
        _refuse_nesting(Path(store.location), folder.resolve())
    batch = {local.entry.path: local for local in read_batch(folder)} if folder else {}
    entries = [local.entry for local in batch.values()]
    if store.remote and not settings.allow_canary and any(map(is_canary, entries)):
        raise UsageError(
            f"{folder} holds the canary's wheels, which are a test of the toolchain and not JAX.",
            f"Move them away, or give `--allow-canary` to publish them to {store.location} too.",
        )
    if dry_run:
        channel = previewed(store, entries)
        return publication(channel, entries, admit(channel, entries), None)

    with site.editing() as channel:
        admission = admit(channel, entries)
        size = sum(entry.size for entry in admission.new)
        with console.transfer(f"{len(admission.new)} wheel(s) to upload", size) as progress:
            store_all(channel, admission, lambda e: upload(channel, batch[e.path], progress))
    return publication(channel, entries, admission, site.address)


def _refuse_nesting(channel: Path, folder: Path) -> None:
    inside = channel.relative_to(folder).parts if channel.is_relative_to(folder) else ()
    if inside and not any(part.startswith(".") for part in inside):  # Hidden ones are not read.
        raise UsageError(
            f"The index {channel} would lie inside {folder}, the folder that is being published.",
            "Give `--to` a folder outside it, such as `--to site` beside `dist`.",
        )


def previewed(store: Store, batch: list[Entry]) -> Channel:
    """The channel, knowing enough to judge this batch, with no lock and no write."""
    channel = Channel(store)
    files = {entry.file.lower() for entry in batch}
    unknown = {path: path.rpartition("/")[2].lower() for path in channel.unknown()}
    channel.learn(path for path, file in unknown.items() if file in files or "pjrt" in file)
    return channel


def publication(
    channel: Channel, batch: list[Entry], admission: Admission, address: Address | None
) -> Publication:
    """What to tell the user. There is no `address` in a dry run."""
    added, skipped = admission.added, [entry.path for entry in admission.present]
    pruned = sorted(entry.path for entry in admission.pruned)
    notes = advice.notes(channel, batch, admission)
    if address is None or not address.readable:
        return Publication(channel.store.location, added, skipped, pruned, notes)
    if address.private and address.files == PLACEHOLDER and channel.store.remote:
        notes.append("The index is private. These addresses work while `jax-wheels serve` runs.")
    address = address.on_this_machine(channel.store)
    install = advice.install_commands(channel, {*added, *skipped}, address)
    page = f"{address.files}/index.html"
    return Publication(channel.store.location, added, skipped, pruned, notes, page, install)
