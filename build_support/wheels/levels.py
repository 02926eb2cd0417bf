"""The oldest system that a wheel's libraries run on, against the one that its name claims."""

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from build_support.wheels.binaries import Binary, binaries_of
from build_support.wheels.name import WheelName
from build_support.wheels.read import open_wheel
from build_support.wheels.rules import rules

_OLD_NAMES = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}
_UNNUMBERED = {"GLIBC_ABI_DT_RELR": 36}


def true_platform_tag(wheel: Path) -> str:
    """The manylinux level that the symbols need, never lower than the one claimed."""
    claimed = WheelName.parse(wheel.name).platform
    if not claimed.startswith("manylinux"):
        return claimed
    with open_wheel(wheel) as archive:
        return corrected(claimed, binaries_of(archive).values())[0]


def corrected(platform: str, binaries: Iterable[Binary]) -> tuple[str, str]:
    """The right platform tag, and the symbol version that sets it if the claim is too low."""
    symbols = {symbol for binary in binaries for symbol in binary.symbol_versions}
    needed, symbol = max(((_glibc_with(symbol), symbol) for symbol in symbols), default=(0, ""))
    for tag in platform.split("."):
        match = re.fullmatch(r"(manylinux\d+|manylinux_2_(\d+))_(\w+)", tag)
        if match and needed > int(match[2] or _OLD_NAMES.get(match[1], 0)):
            return f"manylinux_2_{needed}_{match[3]}", symbol
    return platform, ""


def macos_needed(platform: str, binaries: Iterable[Binary]) -> str | None:
    """The macOS that the libraries need, if it is newer than the tag says."""
    needed = max((binary.macos for binary in binaries), default=(0, 0))
    claims = [(int(a), int(b)) for a, b in re.findall(r"macosx_(\d+)_(\d+)", platform)]
    return "{}.{}".format(*needed) if claims and needed > min(claims) else None


def _glibc_with(symbol: str) -> int:
    """N, for the oldest systems with glibc 2.N that all have this symbol version."""
    if not (match := re.fullmatch(r"([A-Z]+)_(\d+(?:\.\d+)+)", symbol)):
        return _UNNUMBERED.get(symbol, 0)
    library, version = match[1], Version(match[2])
    if library == "GLIBC":
        return version.minor
    levels = {int(n): newest.get(library) for n, newest in rules().manylinux.items()}
    fitting = [n for n, newest in levels.items() if not newest or version <= Version(newest)]
    level = min(fitting, default=max(levels) + 1)
    return 0 if level == min(levels) else level  # The table says nothing of older systems.
