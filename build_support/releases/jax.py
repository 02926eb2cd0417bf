"""JAX's releases, as `jax.toml` lists them."""

import functools
import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from packaging.version import Version

from build_support.base.formats import by_version

JAX_URL = "https://github.com/jax-ml/jax.git"
XLA_URL = "https://github.com/openxla/xla.git"


class Release(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    version: str
    commit: str
    xla: str  # The XLA commit that it pins.
    era: Literal["A", "B", "C", "D", "E", "F"]  # Which interface build.py has.
    bazel: str
    python: tuple[str, ...]  # Those that upstream made wheels for.
    locks: tuple[str, ...]  # Those that its hermetic Python can be; none before that.
    requirements: tuple[str, ...]  # What the interpreter that runs build.py needs.
    cuda: tuple[str, ...]  # Those that it was compiled with, or that lie between two such.
    cudnn: dict[str, str]  # By CUDA major. Its keys are the majors that the release knows.
    gpu_targets: dict[str, str]  # Upstream's default, by CUDA major.
    cuda_keys: tuple[str, ...] = ()  # Hermetic downloads, one for each X.Y.
    cudnn_keys: tuple[str, ...] = ()
    ceilings: dict[str, str]  # By project: the first version that it cannot run with.
    monolithic: dict[str, str]  # By CUDA major: the local version that jax's extras demand.

    def since(self, version: str) -> bool:
        return Version(self.version) >= Version(version)

    @property
    def hermetic_python(self) -> bool:
        return self.era >= "C"

    @property
    def hermetic_cuda(self) -> bool:
        return self.era >= "D"

    @property
    def subcommands(self) -> bool:
        return self.era >= "E"


@functools.cache
def releases() -> dict[str, Release]:
    """By version, oldest first."""
    entries = tomllib.loads(Path(__file__).with_name("jax.toml").read_text("utf-8"))["release"]
    return by_version(entries, Release)


def latest() -> Release:
    return list(releases().values())[-1]


def nearest(version: str) -> Release | None:
    """The newest listed release that is not newer than `version`, whatever its suffixes."""
    wanted = Version(Version(version).base_version)
    earlier = [release for release in releases().values() if Version(release.version) <= wanted]
    return earlier[-1] if earlier else None
