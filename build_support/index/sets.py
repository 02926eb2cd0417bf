"""Which published wheels are installed together."""

import functools
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from packaging.version import Version

from build_support.base.platforms import CPU
from build_support.index.catalog import Entry
from build_support.index.describe import RENAMED_ONLY
from build_support.index.places import accepts_pjrt, build_number, place_of
from build_support.releases.packages import GPU_PARTS, Package, Project, package_named, release_of
from build_support.wheels.name import version_of
from build_support.wheels.systems import systems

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
# The builds of each project, system and Python, best first.
_Builds = dict[tuple[Project, str, str], list[Entry]]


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
    def family(self) -> Package:
        return package_named(self.package)

    @property
    def backend(self) -> str | None:
        """The kind of GPU, as JAX names it."""
        place = place_of(self.main)
        return (place and place.backend) or ("cuda" if "+cuda" in self.main.file else None)

    @property
    def whole(self) -> bool:
        """PyPI can stand in for the jaxlib of a release, but not for that of a nightly."""
        roles = {place.role for wheel in self.wheels if (place := place_of(wheel))}
        if "plugin" in roles and not roles.issuperset(self.family.gpu_parts):
            return False
        return "jaxlib" in roles or not self.version.is_devrelease


def in_order_of_offer(entries: list[Entry]) -> list[WheelSet]:
    """The sets that can be installed: releases, then nightlies, then the canary."""
    usable = [entry for entry in entries if entry.faults.keys() <= {RENAMED_ONLY}]
    found = [wheels for wheels in wheel_sets(usable) if wheels.whole and not wheels.yanked]
    return sorted(found, key=lambda s: (s.family.toolchain_test, s.version.is_devrelease))


class _Source(NamedTuple):
    """What the wheels of one set have in common."""

    variant: str
    package: str  # A plugin family counts as the package that it runs on.
    release: str
    fork: str  # The part of the label that follows the variant's.


def wheel_sets(entries: Iterable[Entry], preferred: Container[str] = ()) -> list[WheelSet]:
    """The sets, newest first. Of two builds of one wheel, a `preferred` path is taken first."""

    def preference(entry: Entry) -> tuple[bool, bool, Version, int]:
        assert entry.name
        version = version_of(entry.name.version)
        return entry.yanked is None, entry.path in preferred, version, build_number(entry)

    sources: dict[_Source, _Builds] = defaultdict(dict)
    for entry in entries:
        if (name := entry.name) and (place := place_of(entry)):
            public, _, label = name.version.partition("+")
            base = package_named(place.package).base
            source = _Source(entry.variant, base, release_of(public), label.partition(".")[2])
            python = _python(name.python, name.abi) if place.role in ("jaxlib", "plugin") else _ANY
            builds = sources[source].setdefault((place, _system(name.platform), python), [])
            builds.append(entry)
            if len(builds) > 1:
                builds.sort(key=preference, reverse=True)

    # A monolithic jaxlib's label is fixed, so it does not say which jax was built along with it.
    jaxes = [(source[:3], jax) for source in sources if (jax := _jax(source, sources[source]))]
    newest_jax = dict(sorted(jaxes, key=lambda item: _rank(item[1])))
    found: list[WheelSet] = []
    for source, slots in sources.items():
        stock = sources.get(source._replace(fork=""), {})
        found += _sets_of(source, slots, stock, newest_jax.get(source[:3]))
    return sorted(found, key=_recency, reverse=True)


def _sets_of(
    source: _Source, own: _Builds, stock: _Builds, newest_jax: Entry | None
) -> Iterator[WheelSet]:
    def builds(project: Project, system: str, python: str = _ANY) -> Iterator[Entry]:
        """Best first. A fork may take upstream's own wheels, but not our build of the release."""
        keys = ((project, system, python), (project, _ANY, python))
        yield from (entry for key in keys for entry in own.get(key, ()))
        yield from (entry for key in keys for entry in stock.get(key, ()) if "+" not in entry.file)

    for (place, system, python), (main, *_) in own.items():
        jax = _jax(source, own)
        if place.role == "plugin":
            pjrts = builds(place.partner("pjrt"), system)
            pjrt = next((p for p in pjrts if p.name and accepts_pjrt(main, p.name.version)), None)
            if not pjrt:
                continue
            jaxlib = next(builds(place.partner("jaxlib"), system, python), None)
            members = [jaxlib, main, pjrt, next(builds(place.partner("loader"), system), None)]
        elif place.role == "jaxlib" and "+cuda" in main.file:
            jax, members = newest_jax, [main]
        elif place.role == "jaxlib" and not _is_for_a_gpu(source, own):
            members = [main]
        else:
            continue
        assert main.name
        wheels, version = tuple(filter(None, [jax, *members])), version_of(main.name.version)
        rivalled = not jax and newest_jax is not None
        yield WheelSet(
            source.variant, system, python, place.package, main, version, wheels, rivalled
        )


def _jax(source: _Source, slots: _Builds) -> Entry | None:
    return next(iter(slots.get((Project(source.package, "jax"), _ANY, _ANY), ())), None)


def _is_for_a_gpu(source: _Source, slots: _Builds) -> bool:
    """There, a jaxlib with no plugin is half a set, which would run on the CPU in silence."""
    named_so = source.variant.startswith(tuple(systems().backends))
    return named_so or (source.variant != CPU and any(p.role in GPU_PARTS for p, _, _ in slots))


def _recency(found: WheelSet) -> tuple[Version, bool, tuple[Version, datetime]]:
    return version_of(found.version.public), found.variant != CPU, _age(found.main)


def _rank(entry: Entry) -> tuple[bool, tuple[Version, datetime]]:
    return entry.yanked is None, _age(entry)


def _age(entry: Entry) -> tuple[Version, datetime]:
    """A fork's label ends in TIME.gHASH or TIME.COUNT.gHASH, and the hash says nothing of age."""
    assert entry.name
    return version_of(re.sub(r"(?<=\d)\.g[0-9a-f]+$", "", entry.name.version)), entry.uploaded


@functools.cache
def _system(platform: str) -> str:
    first = re.sub(r"(?<=^manylinux)(\d+|_\d+_\d+)|(?<=^macosx)_\d+_\d+", "", platform)
    return _SYSTEMS.get(first.partition(".")[0], platform)


@functools.cache
def _python(tag: str, abi: str) -> str:
    match = re.fullmatch(r"cp3(\d+)", tag)
    return f"3.{match[1]}{'t' if abi.endswith('t') else ''}" if match else tag
