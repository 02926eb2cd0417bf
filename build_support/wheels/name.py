"""The file name of a wheel."""

import functools
import re
from dataclasses import dataclass
from typing import Self

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from build_support.wheels.report import BadWheelError, Fault

BUILD_RECORD = "jax-wheels.json"  # In dist-info.
canonical = canonicalize_name
# An index compares each of its thousands of versions many times.
version_of = functools.cache(Version)

_NAME = re.compile(
    r"([A-Za-z0-9][\w.]*)-([\w.!+]+)(?:-(\d[\w.]*))?-([\w.]+)-([\w.]+)-([\w.]+)\.whl", re.ASCII
)
_LEVEL = re.compile(r"(?<=^manylinux)(?:\d+|_\d+_\d+)|(?<=^macosx)_\d+_\d+")


@dataclass(frozen=True)
class WheelName:
    """Each part is spelt as in the file name. `build` is empty if there is no build tag."""

    project: str
    version: str
    build: str
    python: str
    abi: str
    platform: str

    @classmethod
    def parse(cls, file_name: str) -> Self:
        problem = "a wheel is named PROJECT-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl"
        if match := _NAME.fullmatch(file_name):
            name = cls(*match.groups(""))
            try:
                version_of(name.version)
            except InvalidVersion:
                problem = f"{name.version} is not a version"
            else:
                return name
        raise BadWheelError(file_name, Fault("bad-name", problem))

    def __str__(self) -> str:
        parts = (self.project, self.version, self.build, self.python, self.abi, self.platform)
        return "-".join(filter(None, parts)) + ".whl"

    @property
    def tags(self) -> list[str]:
        """Every `python-abi-platform` that the name stands for."""
        return [
            f"{python}-{abi}-{platform}"
            for python in self.python.split(".")
            for abi in self.abi.split(".")
            for platform in self.platform.split(".")
        ]

    @property
    def system(self) -> str:
        """The platform without its manylinux or macOS level."""
        return _without_level(self.platform)

    @property
    def identity(self) -> str:
        """Equal for names that differ only in spelling, or in their manylinux or macOS level."""
        project = canonicalize_name(self.project).replace("-", "_")
        version = str(Version(self.version))
        return str(WheelName(project, version, self.build, self.python, self.abi, self.system))


@functools.cache
def _without_level(platform: str) -> str:
    return ".".join(sorted({_LEVEL.sub("", tag) for tag in platform.split(".")}))
