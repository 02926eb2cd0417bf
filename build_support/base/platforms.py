"""The systems that we build on, and how cells are named."""

import platform
import sys
from typing import Literal, get_args

from build_support.base.errors import UsageError

Platform = Literal["linux-x86_64", "linux-aarch64", "windows-amd64", "macos-arm64"]
PLATFORMS: tuple[Platform, ...] = get_args(Platform)
WINDOWS: Platform = "windows-amd64"
MACOS: Platform = "macos-arm64"
CPU = "cpu"

_HOSTS: dict[tuple[str, str], Platform] = {
    ("linux", "x86_64"): "linux-x86_64",
    ("linux", "aarch64"): "linux-aarch64",
    ("win32", "amd64"): WINDOWS,
    ("darwin", "arm64"): MACOS,
}


def host_platform() -> Platform:
    machine = platform.machine().lower()
    if (sys.platform, machine) not in _HOSTS:
        raise UsageError(
            f"This host ({sys.platform}, {machine}) is not one that jax-wheels builds on.",
            f"Build on one of {', '.join(PLATFORMS)}. `plan --platform` works from any host.",
        )
    return _HOSTS[sys.platform, machine]


def is_linux(name: Platform) -> bool:
    return name.startswith("linux")


def variant_of(cuda: str) -> str:
    """A CUDA value as a folder name: `cpu`, `cuda121`."""
    return CPU if cuda == CPU else "cuda" + cuda.replace(".", "")
