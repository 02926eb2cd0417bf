"""The wheels of a `dist` folder, checked."""

import functools
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from build_support.base.errors import Error, UsageError
from build_support.index.admission import listing
from build_support.index.catalog import Entry
from build_support.index.describe import describe
from build_support.index.parallel import each

_VARIANT = re.compile(r"[a-z0-9]([a-z0-9_.-]*[a-z0-9])?")
# Large wheels are unpacked outside the GIL; with many small ones, the time goes to Python.
_LARGE = 10**6


@dataclass(frozen=True)
class Local:
    file: Path
    changed: int  # As it was before we hashed it.
    entry: Entry
    metadata: bytes | None

    def require_unchanged(self) -> None:
        status = self.file.stat()
        if (status.st_mtime_ns, status.st_size) != (self.changed, self.entry.size):
            raise Error(
                f"{self.file} changed while it was being published.",
                "Let the build finish, and publish again.",
            )


def read_batch(folder: Path) -> list[Local]:
    wheels = _find(folder)
    read = functools.partial(_read, now=datetime.now(UTC))
    batch = each(read, wheels, threads=any(file.stat().st_size > _LARGE for file in wheels))
    faults = [
        f"{local.file}: {name}: {detail}"
        for local in batch
        for name, detail in local.entry.faults.items()
    ]
    if faults:
        raise Error(
            listing("Nothing was published:", faults),
            "Build, copy or relabel those wheels again, or move them away.",
        )
    return batch


def _read(file: Path, now: datetime) -> Local:
    changed = file.stat().st_mtime_ns
    found = describe(file, f"{file.parent.name.lower()}/{file.name}", now)
    return Local(file, changed, found.entry, found.metadata)


def _find(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(
            f"{folder} is not a folder.", "Name the folder that holds `<variant>/*.whl`."
        )
    found = []
    pattern = "*.[wW][hH][lL]"
    # `rglob` alone would pass over a variant's folder that is a link.
    for file in sorted({*folder.rglob(pattern), *folder.glob(f"*/{pattern}")}, key=str):
        parts = file.parts[len(folder.parts) :]
        if any(part.startswith(".") for part in parts):  # A build's drafts, or macOS's `._` files.
            continue
        if len(parts) != 2 or not _VARIANT.fullmatch(parts[0].lower()):
            raise UsageError(
                f"{file} is not in a variant's folder directly under {folder}.",
                "Lay wheels out as DIR/cpu/*.whl or DIR/cuda121/*.whl, and publish DIR.",
            )
        found.append(file)
    return found
