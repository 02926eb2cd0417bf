"""Unpacks tar and zip files, so that nothing lands or points outside the folder."""

import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from build_support.base.errors import Error

if TYPE_CHECKING or sys.version_info >= (3, 11, 4):
    import tarfile
else:  # Debian 12 has Python 3.11.2, whose tarfile has no filters.
    from backports import tarfile


def unpack(archive: Path, folder: Path, *, keep: Callable[[str], bool] = lambda _: True) -> None:
    """Merge the contents of the archive's top folder into `folder`. `keep` gets member names."""
    try:
        (_unzip if archive.suffix == ".zip" else _untar)(archive, folder.resolve(), keep)
    except tarfile.FilterError as error:
        raise Error(f"{archive.name} is unsafe: {error}.", "Use a mirror you trust.") from error
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        raise Error(f"{archive.name} is damaged: {error}.", "Use another mirror.") from error


def _unzip(archive: Path, folder: Path, keep: Callable[[str], bool]) -> None:
    with zipfile.ZipFile(archive) as source:
        for member in source.infolist():
            if not member.is_dir() and keep(member.filename):
                member.filename = _below_top(member.filename)
                executable = (member.external_attr >> 16) & 0o100
                Path(source.extract(member, folder)).chmod(0o755 if executable else 0o644)


def _untar(archive: Path, folder: Path, keep: Callable[[str], bool]) -> None:
    with tarfile.open(archive) as source:
        for member in source:
            if not member.isdir() and keep(member.name):
                link = _below_top(member.linkname) if member.islnk() else member.linkname
                moved = member.replace(name=_below_top(member.name), linkname=link)
                source.extract(moved, folder, filter="data")
    # The filter judges each link as it comes, but a later link can redirect an earlier one.
    for path in filter(Path.is_symlink, folder.rglob("*")):
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            raise tarfile.FilterError(f"`{path.name}` leads outside its folder")


def _below_top(name: str) -> str:
    path = PureWindowsPath(name)  # It knows both separators, and drives.
    if path.anchor or ".." in path.parts or ":" in name:
        raise tarfile.FilterError(f"`{name}` leads outside its folder")
    return "/".join(path.parts[1:] or path.parts)
