"""Write a wheel from the members of another, without compressing them again."""

import csv
import io
import stat
import struct
import zipfile
from typing import IO

from build_support.wheels.integrity import record_hash
from build_support.wheels.read import CHUNK, Archive

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # Signature, name length, extra length.


class Writer:
    """Clock, umask and host leave no trace, so that the same contents give the same bytes."""

    def __init__(self, target: zipfile.ZipFile) -> None:
        self._zip = target
        self._rows: list[tuple[str, str, int | str]] = []

    def add(self, name: str, data: bytes) -> None:
        self._zip.writestr(_entry(name), data)  # Stored: zlib's output varies with its version.
        self._rows.append((name, record_hash([data]), len(data)))

    def copy(self, source: Archive, member: str, name: str, digest: str) -> None:
        """`digest` is the source's own, so that damage in the source shows in the copy too."""
        old = source.files[member]
        new = _entry(name, executable=bool(old.external_attr >> 16 & stat.S_IXUSR))
        new.compress_type, new.CRC = old.compress_type, old.CRC
        new.compress_size, new.file_size = old.compress_size, old.file_size
        # zipfile cannot add bytes that are compressed already, so we register the entry ourselves.
        file = self._zip.fp
        assert file is not None
        new.header_offset = file.tell()
        file.write(new.FileHeader())
        _copy_compressed(source, old, file)
        self._zip.filelist.append(new)
        self._zip.start_dir = file.tell()
        self._rows.append((name, digest, new.file_size))

    def finish(self, dist_info: str) -> None:
        name = f"{dist_info}/RECORD"
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*self._rows, (name, "", "")])
        self._zip.writestr(_entry(name), text.getvalue())


def _entry(name: str, executable: bool = False) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
    info.create_system = 3  # Unix, whose modes these are.
    info.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
    return info


def _copy_compressed(source: Archive, info: zipfile.ZipInfo, target: IO[bytes]) -> None:
    file = source.zip.fp
    assert file is not None
    file.seek(info.header_offset)
    header = file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
    signature, *lengths = _LOCAL_HEADER.unpack(header)
    if signature != b"PK\x03\x04":
        raise source.error("corrupt", f"{info.filename} has a damaged header")
    file.seek(sum(lengths), io.SEEK_CUR)
    left = info.compress_size
    while left:
        if not (chunk := file.read(min(left, CHUNK))):
            raise source.error("truncated", f"{info.filename} breaks off")
        left -= target.write(chunk)
