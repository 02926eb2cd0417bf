"""The tools that we install. A folder that exists is complete."""

from collections.abc import Callable
from pathlib import Path

from build_support.base import files
from build_support.base.paths import home


def folder(name: str) -> Path:
    return home() / "tools" / name


def install(target: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` make the tool in an empty folder, unless another process got there first."""
    with files.locked(target):
        if target.exists():
            return
        # The name is fixed, so that the next run clears away what a killed one left.
        draft = target.with_name(f".{target.name}.tmp")
        files.remove(draft)
        draft.mkdir()
        try:
            fill(draft)
            files.replace(draft, target)
        finally:
            files.remove(draft)
