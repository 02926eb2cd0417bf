"""Unpacks tar and zip files, so that nothing lands or points outside the folder."""

import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import IO

from build_support.base import files
from build_support.base.errors import Error

Filter = Callable[[str], bool]


class _UnsafeError(Exception):
    pass


def unpack(archive: Path, folder: Path, *, keep: Filter = lambda _: True) -> None:
    """Merge the contents of the archive's top folder into `folder`. `keep` gets member names."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (_unzip if archive.suffix == ".zip" else _untar)(archive, folder.resolve(), keep)
    except _UnsafeError as error:
        raise Error(
            f"{archive.name} is unsafe: `{error}` leads outside its folder, or is a device.",
            "Use a mirror that you trust.",
        ) from error
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        raise Error(f"{archive.name} is damaged: {error}.", "Use another mirror.") from error


def _unzip(archive: Path, folder: Path, keep: Filter) -> None:
    with zipfile.ZipFile(archive) as source:
        for member in source.infolist():
            if not member.is_dir() and keep(member.filename):
                with source.open(member) as content:
                    _write(_vacate(folder, member.filename), content, member.external_attr >> 16)


def _untar(archive: Path, folder: Path, keep: Filter) -> None:
    # tarfile's own "data" filter would do, but Python 3.11 has it only from 3.11.4.
    links = {}
    with tarfile.open(archive) as source:
        for member in source:
            if member.isdir() or not keep(member.name):
                continue
            path = _vacate(folder, member.name)
            if member.issym():
                path.symlink_to(member.linkname)
                links[member.name] = path
            elif member.islnk():
                shutil.copy(_inside(folder, _place(folder, member.linkname), member.name), path)
            elif member.isfile() and (content := source.extractfile(member)):
                _write(path, content, member.mode)
            else:
                raise _UnsafeError(member.name)
    for name, path in links.items():  # Last, since a later link can redirect an earlier one.
        _inside(folder, path, name)


def _place(folder: Path, name: str) -> Path:
    path = PureWindowsPath(name)  # It knows both separators, and drives.
    if path.anchor or ".." in path.parts or ":" in name or not path.parts:
        raise _UnsafeError(name)
    return folder.joinpath(*path.parts[1:] or path.parts)


def _inside(folder: Path, path: Path, name: str) -> Path:
    if not Path(os.path.realpath(path)).is_relative_to(folder):
        raise _UnsafeError(name)
    return path


def _vacate(folder: Path, name: str) -> Path:
    path = _place(folder, name)
    _inside(folder, path.parent, name).mkdir(parents=True, exist_ok=True)
    files.remove(path)
    return path


def _write(path: Path, content: IO[bytes], mode: int) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(content, file, 1 << 20)
    path.chmod(0o755 if mode & 0o100 else 0o644)
