"""The wheels of a `dist` folder, checked."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from build_support.base.errors import Error, UsageError
from build_support.index.admission import listing
from build_support.index.catalog import Entry
from build_support.index.describe import describe
from build_support.index.stores.protocol import each

_VARIANT = re.compile(r"[a-z0-9]([a-z0-9_.-]*[a-z0-9])?")
# Large wheels are unpacked outside the GIL; with many small ones, the time goes to Python.
_LARGE = 10**6


@dataclass(frozen=True)
class LocalWheel:
    file: Path
    changed: int  # The file's modification time, from before we hashed it.
    entry: Entry
    metadata: bytes | None

    def require_unchanged(self) -> None:
        status = self.file.stat()
        if (status.st_mtime_ns, status.st_size) != (self.changed, self.entry.size):
            raise Error(
                f"{self.file} changed while it was being published.",
                "Let the build finish, and publish again.",
            )


def read_batch(folder: Path) -> list[LocalWheel]:
    wheels = _find(folder)
    batch = each(_read, wheels, threads=any(file.stat().st_size > _LARGE for file in wheels))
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


def _read(file: Path) -> LocalWheel:
    changed = file.stat().st_mtime_ns
    path = f"{file.parts[-2].lower()}/{file.name}"
    return LocalWheel(file, changed, *describe(file, path, datetime.now(UTC)))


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
        if any(part.startswith(".") for part in parts):
            continue  # These are a build's drafts, or macOS's `._` files.
        if len(parts) != 2 or not _VARIANT.fullmatch(parts[0].lower()):
            raise UsageError(
                f"{file} is not in a variant's folder directly under {folder}.",
                "Lay wheels out as DIR/cpu/*.whl or DIR/cuda121/*.whl, and publish DIR.",
            )
        found.append(file)
    return found
