"""A channel's contents: its blobs, and the catalog brought in line with them."""

import time
from collections.abc import Iterable

from build_support.base import console
from build_support.base.errors import Error
from build_support.index import catalog
from build_support.index.catalog import CATALOG, METADATA, PRUNED, RECORD, YANKED, Catalog, Entry
from build_support.index.describe import Described, describe
from build_support.index.stores.protocol import WORKERS, Store, each
from build_support.wheels import record

_CHECKPOINT_SECONDS = 30


class Channel:
    """Making one only reads. Hold the store's lock to call a method that writes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        stored = catalog.load(store, CATALOG, Catalog) or Catalog()
        self.names = store.names()
        self.pages = stored.pages
        self.pruned = {n.removesuffix(PRUNED) for n in self.names if n.endswith(".whl" + PRUNED)}
        # A wheel that someone deleted keeps its entry, so its name stays bound to its bytes.
        self.entries = {e.path: e for e in stored.wheels if e.path not in self.pruned}

    def listed(self) -> list[Entry]:
        """The wheels that pages link to."""
        return [entry for path, entry in sorted(self.entries.items()) if path in self.names]

    def unknown(self) -> list[str]:
        """Wheels that jax-windows-builder, a person or a killed run has put here."""
        wheels = {name for name in self.names if name.endswith(".whl")}
        return sorted(wheels - self.entries.keys() - self.pruned)

    def examine(self, path: str) -> Described:
        """Read a stored wheel."""
        data = self.read(path + RECORD)
        beside = record.decode(data, path + RECORD) if data else None
        with self.store.fetched(path) as blob:
            return describe(blob.file, path, blob.modified, beside)

    def learn(self, paths: Iterable[str]) -> None:
        """Give these unknown wheels an entry in memory, and write nothing."""
        for found in each(self.examine, paths, self.store.remote):
            self.entries[found.entry.path] = found.entry
        self._follow_yanks()

    def stored_yank(self, path: str) -> str | None:
        if path + YANKED not in self.names:
            return None
        marker = catalog.load(self.store, path + YANKED, catalog.Marker)
        return marker.reason if marker else None

    def catch_up(self) -> None:
        """Give every stored wheel an entry and a metadata file."""
        bare = [e.path for e in self.listed() if e.metadata and e.path + METADATA not in self.names]
        todo = self.unknown() + bare
        if todo:
            console.say(f"Reading {len(todo)} stored wheel(s) that the catalog lacks, this once")
        saved = time.monotonic()
        for start in range(0, len(todo), WORKERS * 4):
            each(self.adopt, todo[start : start + WORKERS * 4], self.store.remote)
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                self.save()
                saved = time.monotonic()
        self._follow_yanks()
        if todo or CATALOG not in self.names:
            self.save()

    def adopt(self, path: str) -> Entry:
        """Read a stored wheel, and give it an entry and a metadata file."""
        found = self.examine(path)
        entry = self.entries.get(path, found.entry)
        if entry.sha256 != found.entry.sha256:
            raise Error(
                f"{self.store.location}/{path} has changed since it was published.",
                f"Put the file with SHA-256 {entry.sha256} back, or delete this one.",
            )
        self.enter(entry, found.metadata)
        return entry

    def enter(self, entry: Entry, metadata: bytes | None) -> None:
        """Add a wheel that is stored whole."""
        self.names.add(entry.path)
        if metadata is not None:
            self.write(entry.path + METADATA, metadata)
        self.entries[entry.path] = entry

    def set_yanked(self, entry: Entry, reason: str | None) -> None:
        if reason is None:
            self.delete(entry.path + YANKED)
        else:
            self._mark(entry.path + YANKED, reason)
        entry.yanked = reason

    def set_pruned(self, entry: Entry) -> None:
        """Its files stay until `sweep`, since pages still link to them."""
        self._mark(entry.path + PRUNED, "")
        self.pruned.add(entry.path)
        del self.entries[entry.path]

    def leftovers(self) -> list[str]:
        ends = ("", METADATA, RECORD, YANKED)
        return sorted(self.names & {path + end for path in self.pruned for end in ends})

    def sweep(self) -> None:
        each(self.delete, self.leftovers(), self.store.remote)

    def save(self) -> None:
        wheels = [entry for _, entry in sorted(self.entries.items())]
        catalog.save(self.store, CATALOG, Catalog(wheels=wheels, pages=self.pages))
        self.names.add(CATALOG)

    def read(self, name: str) -> bytes | None:
        return self.store.read(name) if name in self.names else None

    def write(self, name: str, data: bytes) -> None:
        self.store.write(name, data)
        self.names.add(name)

    def delete(self, name: str) -> None:
        if name in self.names:
            self.store.delete(name)
            self.names.discard(name)

    def _mark(self, name: str, reason: str) -> None:
        catalog.save(self.store, name, catalog.Marker(reason=reason))
        self.names.add(name)

    def _follow_yanks(self) -> None:
        for path, entry in self.entries.items():
            if (path + YANKED in self.names) != (entry.yanked is not None):
                entry.yanked = self.stored_yank(path)
