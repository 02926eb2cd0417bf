"""A channel in a folder, for any static web server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from build_support.base import files
from build_support.base.errors import UsageError
from build_support.config.azure_account import CONNECTION_STRING
from build_support.config.index import IndexSettings
from build_support.index.stores.protocol import Fetched, Progress, Store


def open_channel(to: str, channel: str, settings: IndexSettings) -> Store:
    if "://" in to or "accountkey=" in to.lower():
        raise UsageError(
            "`--to` takes a folder or the word `azure`, not an address.",
            f"Give `--to azure`, and set {CONNECTION_STRING} or `index.account-url`.",
        )
    folder = Path(to).expanduser().resolve()
    if folder.is_file():
        raise UsageError(f"{folder} is a file.", "Give `--to` a folder.")
    return FolderStore(folder / channel)


class FolderStore:
    url: str | None = None
    remote = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.location = str(root)
        self._drafts = root / ".jax-wheels-drafts"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with files.locked(self.root / ".jax-wheels"):
            files.remove(self._drafts)  # A killed run may have left half a file there.
            self._drafts.mkdir()
            try:
                yield
            finally:
                files.remove(self._drafts)

    def website(self) -> None:
        return None

    def how_to_make_public(self) -> str:
        return f"Let your web server serve {self.root} without a password."

    def names(self) -> set[str]:
        return {name for name, _ in _walk(self.root)} if self.root.exists() else set()

    def sizes(self) -> dict[str, int]:
        found = _walk(self.root) if self.root.exists() else ()
        return {name: item.stat().st_size for name, item in found}

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    @contextmanager
    def fetched(self, name: str) -> Iterator[Fetched]:
        file = self.root / name
        yield Fetched(file, datetime.fromtimestamp(file.stat().st_mtime, UTC))

    def write(self, name: str, data: bytes) -> None:
        draft = self._draft()
        draft.write_bytes(data)
        _move(draft, self.root / name)

    def add(self, name: str, file: Path, progress: Progress) -> bool:
        target, draft = self.root / name, self._draft()
        if target.exists():
            return False
        with file.open("rb", buffering=0) as source, draft.open("wb") as copy:
            while chunk := source.read(2**18):
                progress(copy.write(chunk))
        _move(draft, target)
        return True

    def copy(self, name: str, source: Store, source_name: str) -> bool:
        with source.fetched(source_name) as blob:
            return self.add(name, blob.file, lambda _: None)

    def delete(self, name: str) -> None:
        files.remove(self.root / name)
        with suppress(OSError):  # A server would answer for an empty folder, instead of 404.
            (self.root / name).parent.rmdir()

    def _draft(self) -> Path:
        return self._drafts / os.urandom(8).hex()


def _move(draft: Path, target: Path) -> None:
    try:
        files.replace(draft, target)
    except FileNotFoundError:
        target.parent.mkdir(parents=True, exist_ok=True)
        files.replace(draft, target)


def _walk(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    with os.scandir(folder) as items:
        for item in items:
            if item.name.startswith("."):
                continue
            if item.is_dir():
                yield from _walk(item.path, f"{prefix}{item.name}/")
            else:
                yield prefix + item.name, item
