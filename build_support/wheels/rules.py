"""`rules.toml`, typed."""

import functools
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from build_support.config.model import Table


class Kind(Table, frozen=True):
    """What one project of a set must hold."""

    libraries: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    entry_points: str | None = None
    exports: str | None = None
    gpu_code: bool = False


class Libraries(Table, frozen=True):
    system: str
    cuda: str

    def is_system(self, name: str) -> bool:
        return any(fnmatchcase(name.lower(), pattern) for pattern in self.system.split())

    def is_cuda(self, name: str) -> bool:
        return any(fnmatchcase(name.lower(), pattern) for pattern in self.cuda.split())


class Rules(Table, frozen=True):
    kinds: dict[str, dict[str, Kind]]
    libraries: dict[str, Libraries]
    cuda_runtime: dict[str, dict[str, str]]
    manylinux: dict[str, dict[str, str]]


@functools.cache
def rules() -> Rules:
    text = Path(__file__).with_name("rules.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), Rules)
