"""From what the user typed to the wheels, or the environment, that they mean."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from build_support.base.errors import UsageError
from build_support.base.paths import venv_python
from build_support.releases.packages import project_of


def groups_of(paths: Sequence[Path]) -> list[tuple[list[Path], bool]]:
    """Wheels that belong together, and whether they may be only part of a set."""
    files = list(dict.fromkeys(path for path in paths if not path.is_dir()))
    by_folder: dict[Path, list[Path]] = {}
    for path in files:
        by_folder.setdefault(path.parent, []).append(path)
    # `dist/*/*.whl` is several variants, each with its jaxlib. Other files are meant as one lot.
    apart = all(any(map(_is_jaxlib, group)) for group in by_folder.values())
    groups = [(group, True) for group in (by_folder.values() if apart else [files])]
    for folder in filter(Path.is_dir, paths):
        inside = [wheels for sub in _folders(folder) if (wheels := _wheels(sub))]
        if not inside:
            raise UsageError(
                f"There is no wheel in {folder}, nor one folder further down.",
                "Name wheels or their folder. To check an environment, use --installed.",
            )
        groups += [(wheels, False) for wheels in inside]
    return groups


def active_python() -> Path:
    """The Python that the user would get by typing `python`. We may live in another one."""
    if (venv := os.environ.get("VIRTUAL_ENV")) and venv_python(Path(venv)).exists():
        return venv_python(Path(venv))
    if found := shutil.which("python") or shutil.which("python3"):
        return Path(found)
    raise UsageError("There is no Python on PATH.", "Name one with --python-path.")


def _is_jaxlib(wheel: Path) -> bool:
    project = project_of(wheel.name.partition("-")[0])
    return bool(project and project.role == "jaxlib")


def _folders(top: Path) -> list[Path]:
    below = sorted(path for path in top.iterdir() if path.is_dir())
    return [top, *(path for path in below if not path.name.startswith("."))]


def _wheels(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.suffix.lower() == ".whl" and p.is_file())
