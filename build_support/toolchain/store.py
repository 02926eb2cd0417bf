"""The tools that we install. A folder that exists is complete."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from build_support.base import files
from build_support.base.paths import home
from build_support.toolchain.tool import Tool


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


def offer(target: Path, tool: Tool, install: Callable[[], Tool | None]) -> Tool:
    """`tool`, still to be installed unless `target` exists. `install` may return a truer one."""
    return tool if target.exists() else replace(tool, install=lambda: install() or tool)


@contextmanager
def downloads(target: Path) -> Iterator[Path]:
    """A folder for the archives of `target`. It outlives a failure, so that a retry resumes."""
    folder = home() / "downloads" / target.name
    yield folder
    files.remove(folder)
