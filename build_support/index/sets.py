"""Which published wheels are installed together."""

import functools
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from build_support.index.catalog import Entry
from build_support.index.describe import RENAMED_ONLY
from build_support.releases.packages import Project, project_of

version_of = functools.cache(Version)
_project_of = functools.cache(project_of)

_SYSTEMS = {
    "manylinux_x86_64": "Linux x86-64",
    "linux_x86_64": "Linux x86-64",
    "manylinux_aarch64": "Linux aarch64",
    "linux_aarch64": "Linux aarch64",
    "win_amd64": "Windows",
    "macosx_arm64": "macOS arm64",
    "macosx_x86_64": "macOS x86-64",
}
_ANY = "any"
_JAX = ("jax", _ANY, _ANY)


@dataclass(frozen=True)
class WheelSet:
    variant: str
    system: str
    python: str
    package: str
    main: Entry  # The plugin, or else jaxlib.
    version: Version  # Of that wheel.
    wheels: tuple[Entry, ...]
    rivalled: bool  # It takes PyPI's jax, and its variant has a fork's of the same version.

    @property
    def yanked(self) -> bool:
        return any(wheel.yanked is not None for wheel in self.wheels)

    @property
    def size(self) -> int:
        return sum(wheel.size for wheel in self.wheels)

    @property
    def whole(self) -> bool:
        """PyPI can stand in for the jaxlib of a release, but not for that of a nightly."""
        roles = {place.role for wheel in self.wheels if (place := place_of(wheel))}
        return "jaxlib" in roles or not self.version.is_devrelease


def place_of(entry: Entry) -> Project | None:
    return _project_of(entry.name.project) if entry.name else None


def is_canary(entry: Entry) -> bool:
    place = place_of(entry)
    return place is not None and place.package == "canary"


def build_number(entry: Entry) -> int:
    digits = re.match(r"\d+", entry.name.build) if entry.name else None
    return int(digits[0]) if digits else -1


def repaired(entries: list[Entry]) -> set[str]:
    """The faulty wheels that installers pass over, for a sound one with a higher build tag."""

    def slot(entry: Entry) -> object:
        name = entry.name
        return name and (entry.variant, name.project, name.version, name.abi, name.system)

    usable = (entry for entry in entries if not entry.faults and entry.yanked is None)
    sound = {slot(entry): build_number(entry) for entry in sorted(usable, key=build_number)}
    return {e.path for e in entries if e.faults and sound.get(slot(e), -1) > build_number(e)}


def slot_of(entry: Entry) -> object:
    """Equal for the wheels among which an installer chooses, given a version with no label."""
    if not (name := entry.name):
        return entry.path
    return entry.variant, name.project, name.version.partition("+")[0], name.abi, name.system


def lacking_pjrt(available: Iterable[Entry], wheels: Iterable[Entry]) -> list[Entry]:
    """The plugins among `wheels` that could not be installed from their variant."""
    versions: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for entry in available:
        if "pjrt" in entry.file.lower() and (name := entry.name):
            versions[entry.variant, canonicalize_name(name.project), name.system].add(name.version)

    def is_served(plugin: Entry) -> bool:
        assert plugin.name
        # Nearly every pin is exact and spelt as the file is, which saves parsing thousands.
        project, _, pinned = str(plugin.pjrt).partition("==")
        if pinned in versions[plugin.variant, project, plugin.name.system]:
            return True
        try:
            wanted = Requirement(str(plugin.pjrt))
        except InvalidRequirement:
            return False
        for system in (plugin.name.system, "any"):
            found = versions[plugin.variant, canonicalize_name(wanted.name), system]
            own = {plugin.name.version} & found
            if any(wanted.specifier.contains(v, prereleases=True) for v in chain(own, found)):
                return True
        return False

    return [wheel for wheel in wheels if wheel.pjrt and not is_served(wheel)]


def in_order_of_offer(entries: list[Entry]) -> list[WheelSet]:
    """The sets that can be installed: releases, then nightlies, then the canary."""
    usable = [entry for entry in entries if entry.faults.keys() <= {RENAMED_ONLY}]
    found = [wheels for wheels in wheel_sets(usable) if wheels.whole and not wheels.yanked]
    return sorted(found, key=lambda s: (s.package == "canary", s.version.is_devrelease))


def wheel_sets(entries: Iterable[Entry], preferred: Container[str] = ()) -> list[WheelSet]:
    """The sets, newest first. Of two builds of one wheel, a `preferred` path is taken first."""

    def preference(entry: Entry) -> tuple[bool, bool, bool, int]:
        return entry.yanked is None, entry.path in preferred, "+" in entry.file, build_number(entry)

    # A source is a version and, for a fork, the part of the label that follows the variant's.
    slots: dict[tuple[str, str, str, str], dict[tuple[str, str, str], Entry]] = defaultdict(dict)
    for entry in entries:
        if (name := entry.name) and (place := place_of(entry)):
            public, _, label = name.version.partition("+")
            source = slots[entry.variant, place.package, public, label.partition(".")[2]]
            python = _ANY if place.role in ("pjrt", "jax") else _python(name.python, name.abi)
            slot = (place.role, _system(name.platform), python)
            source[slot] = max(source.get(slot, entry), entry, key=preference)

    # A monolithic jaxlib's label is fixed, so it does not say which jax was built along with it.
    jaxes = [(key[:3], source[_JAX]) for key, source in slots.items() if _JAX in source]
    newest_jax = dict(sorted(jaxes, key=lambda item: _rank(item[1])))

    found = []
    for (variant, package, public, _), source in slots.items():
        stock = slots.get((variant, package, public, ""), {})
        for (role, system, python), main in source.items():
            jax = source.get(_JAX)
            if role == "plugin":
                pjrt = source.get(("pjrt", system, _ANY)) or source.get(("pjrt", _ANY, _ANY))
                if not pjrt:
                    continue
                key = ("jaxlib", system, python)
                members = [source.get(key) or _if_upstream(stock.get(key)), main, pjrt]
            elif role == "jaxlib" and "+cuda" in main.file:
                jax, members = newest_jax.get((variant, package, public)), [main]
            elif role == "jaxlib" and not variant.startswith("cuda"):
                members = [main]
            else:
                continue
            assert main.name
            wheels = tuple(filter(None, [jax, *members]))
            version = version_of(main.name.version)
            rivalled = not jax and (variant, package, public) in newest_jax
            found.append(
                WheelSet(variant, system, python, package, main, version, wheels, rivalled)
            )
    return sorted(found, key=_recency, reverse=True)


def _recency(found: WheelSet) -> tuple[Version, bool, tuple[Version, datetime]]:
    return version_of(found.version.public), found.variant != "cpu", _age(found.main)


def _rank(entry: Entry) -> tuple[bool, tuple[Version, datetime]]:
    return entry.yanked is None, _age(entry)


def _age(entry: Entry) -> tuple[Version, datetime]:
    """A fork's label ends in TIME.gHASH or TIME.COUNT.gHASH, and the hash says nothing of age."""
    assert entry.name
    return version_of(re.sub(r"(?<=\d)\.g[0-9a-f]+$", "", entry.name.version)), entry.uploaded


def _if_upstream(entry: Entry | None) -> Entry | None:
    return entry if entry and "+" not in entry.file else None


@functools.cache
def _system(platform: str) -> str:
    first = re.sub(r"(?<=^manylinux)(\d+|_\d+_\d+)|(?<=^macosx)_\d+_\d+", "", platform)
    return _SYSTEMS.get(first.partition(".")[0], platform)


@functools.cache
def _python(tag: str, abi: str) -> str:
    match = re.fullmatch(r"cp3(\d+)", tag)
    return f"3.{match[1]}{'t' if abi.endswith('t') else ''}" if match else tag
