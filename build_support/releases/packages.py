"""What a source tree is built into: its package, and the projects of one wheel set."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

Role = Literal["jaxlib", "plugin", "pjrt", "jax"]


class Package(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    name: str
    title: str
    # Its version names a JAX release, whose pinned XLA, Pythons and ceilings then apply.
    follows_releases: bool = False
    large: bool = False  # It compiles XLA: that takes much disk and memory, and very long paths.


@functools.cache
def package_named(name: str) -> Package:
    """A package that `packages.toml` does not list gets the defaults."""
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return msgspec.convert({"name": name, "title": name} | listed.get(name, {}), Package)


class Project(NamedTuple):
    package: str
    role: Role
    cuda_major: str | None = None

    @property
    def name(self) -> str:
        """As wheel file names spell it."""
        if self.role in ("plugin", "pjrt"):
            return f"{self.package}_cuda{self.cuda_major}_{self.role}"
        return f"{self.package}lib" if self.role == "jaxlib" else self.package


def project_of(name: str) -> Project | None:
    """The place of a project in a set of JAX's or the canary's, or None for any other project."""
    pattern = r"(jax|canary)(?:(lib)|_cuda(\d+)_(plugin|pjrt))?"
    match = re.fullmatch(pattern, re.sub(r"[-_.]+", "_", name.lower()))
    if not match:
        return None
    if match[3]:
        return Project(match[1], "plugin" if match[4] == "plugin" else "pjrt", match[3])
    return Project(match[1], "jaxlib" if match[2] else "jax")
