"""A channel in a folder, for any static web server."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from build_support.base import files
from build_support.index.store import Fetched, Progress, Store

_DRAFTS = ".jax-wheels-drafts"


class FolderStore:
    url: str | None = None
    remote = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.location = str(root)

    @contextmanager
    def locked(self) -> Iterator[None]:
        drafts = self.root / _DRAFTS
        with files.locked(self.root / ".jax-wheels"):
            files.remove(drafts)  # What a killed run left half written.
            drafts.mkdir()
            try:
                yield
            finally:
                files.remove(drafts)

    def website(self) -> None:
        return None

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
        with self._draft_of(name) as draft:
            draft.write_bytes(data)

    def add(self, name: str, file: Path, progress: Progress) -> bool:
        if (self.root / name).exists():
            return False
        with self._draft_of(name) as draft:
            shutil.copyfile(file, draft)
            progress(draft.stat().st_size)
        return True

    def copy(self, name: str, source: Store, source_name: str) -> bool:
        with source.fetched(source_name) as blob:
            return self.add(name, blob.file, lambda _: None)

    def delete(self, name: str) -> None:
        files.remove(self.root / name)
        with suppress(OSError):  # A server would answer for an empty folder, instead of 404.
            (self.root / name).parent.rmdir()

    @contextmanager
    def _draft_of(self, name: str) -> Iterator[Path]:
        draft = self.root / _DRAFTS / os.urandom(8).hex()
        yield draft
        target = self.root / name
        if not target.parent.is_dir():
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
