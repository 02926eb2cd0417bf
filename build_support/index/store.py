"""What the index asks of storage. `folder.py` and `azure.py` provide it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

Progress = Callable[[int], None]


class Fetched(NamedTuple):
    file: Path
    modified: datetime


class Store(Protocol):
    """One channel's blobs, named with `/`. A reader sees a whole blob or none.

    Changes are made under `locked`, and nothing else creates anything.
    """

    location: str  # For messages.
    url: str | None  # Where it is served, if it knows.
    remote: bool  # Reads are costly, and its server maps no `folder/` to an index.html.

    def locked(self) -> AbstractContextManager[object]:
        """Create the channel if need be, and keep other writers out until we end or die."""

    def website(self) -> "Store | None":
        """The channel's place in a static website, where there is one."""

    def names(self) -> set[str]: ...

    def sizes(self) -> dict[str, int]:
        """Slower than `names`."""

    def read(self, name: str) -> bytes | None: ...

    def fetched(self, name: str) -> AbstractContextManager[Fetched]:
        """A large blob as a local file of the same base name."""

    def write(self, name: str, data: bytes) -> None:
        """Create or replace a small blob."""

    def add(self, name: str, file: Path, progress: Progress) -> bool:
        """Store a file, unless the name is taken. Says whether it did."""

    def copy(self, name: str, source: "Store", source_name: str) -> bool:
        """As `add`, from a channel of the same store."""

    def delete(self, name: str) -> None:
        """A blob that is gone already is no error."""


def headers_for(name: str) -> tuple[str, str]:
    """A blob's Content-Type and Cache-Control."""
    for_ever = "public, max-age=31536000, immutable"
    if name.endswith(".whl"):
        return "application/octet-stream", for_ever
    if name.endswith(".metadata"):
        return "text/plain; charset=utf-8", for_ever
    if name.endswith((".html", "/")):
        # Installers ask each time, and get a 304 unless a wheel came or was yanked.
        return "text/html; charset=utf-8", "no-cache"
    return "application/json", "no-cache"
