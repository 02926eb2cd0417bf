"""What a source tree is built into: its package, and the projects of one wheel set."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

Role = Literal["jaxlib", "plugin", "pjrt", "jax"]


class WheelContents(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """What one wheel of a set must hold."""

    libraries: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    entry_points: str | None = None  # A group that must have an entry.
    exports: str | None = None  # A function that one of its libraries must export.
    gpu_code: bool = False


class Package(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    name: str
    title: str
    # Its version names a JAX release, whose pinned XLA, Pythons and ceilings then apply.
    follows_releases: bool = False
    large: bool = False  # It compiles XLA: that takes much disk and memory, and very long paths.
    toolchain_test: bool = False  # Its wheels only prove a toolchain, and must not pass for JAX.
    # "jax" computes with JAX. "main" runs `python -m <name>lib`, which prints its own findings.
    smoke_test: Literal["jax", "main"] = "main"
    jaxlib: WheelContents = WheelContents()
    plugin: WheelContents = WheelContents()
    pjrt: WheelContents = WheelContents(exports="GetPjrtApi")
    jax: WheelContents = WheelContents()


@functools.cache
def _listed() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@functools.cache
def package_named(name: str) -> Package:
    """A package that `packages.toml` does not list gets the defaults."""
    return msgspec.convert({"name": name, "title": name} | _listed().get(name, {}), Package)


class Project(NamedTuple):
    package: str
    role: Role
    cuda_major: str | None = None

    @property
    def name(self) -> str:
        """As wheel file names spell it."""
        stem = _underscored(self.package)
        if self.role in ("plugin", "pjrt"):
            return f"{stem}_cuda{self.cuda_major}_{self.role}"
        return f"{stem}lib" if self.role == "jaxlib" else stem


def project_of(name: str, recorded: str | None = None) -> Project | None:
    """The place of a project in a set, or None for a stranger such as matplotlib.

    A package that is not listed counts only if `recorded`, from the build record, names it.
    """
    for package in filter(None, (recorded, *_listed())):
        pattern = re.escape(_underscored(package)) + r"(?:(lib)|_cuda(\d+)_(plugin|pjrt))?"
        if match := re.fullmatch(pattern, _underscored(name)):
            lib, major, part = match.groups()
            if major:
                return Project(package, "plugin" if part == "plugin" else "pjrt", major)
            return Project(package, "jaxlib" if lib else "jax")
    return None


def _underscored(name: str) -> str:
    from packaging.utils import canonicalize_name

    return canonicalize_name(name).replace("-", "_")
