"""Which wheels may enter a channel. Decides everything before anything is stored."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from build_support.base.errors import Error
from build_support.index.catalog import Entry
from build_support.index.channel import Channel


@dataclass
class Admission:
    new: list[Entry] = field(default_factory=list)
    # These paths get a copy of the wheel that has the same name in another variant.
    shared: list[tuple[str, Entry]] = field(default_factory=list)
    present: list[Entry] = field(default_factory=list)


def admit(channel: Channel, batch: list[Entry]) -> Admission:
    # Names are compared in lower case: Windows and macOS take `A.whl` and `a.whl` for one file.
    holders: dict[str, list[Entry]] = defaultdict(list)
    for entry in channel.entries.values():
        holders[entry.file.lower()].append(entry)
    pruned = {path.lower() for path in channel.pruned}
    pruned_files = {path.rpartition("/")[2] for path in pruned}

    admission = Admission()
    conflicts: list[tuple[Entry, str]] = []
    for entry in batch:
        others = holders[entry.file.lower()]
        own = next((other for other in others if other.variant == entry.variant), None)
        first = own or min(others, key=lambda other: other.uploaded, default=None)
        if entry.path.lower() in pruned or (not first and entry.file.lower() in pruned_files):
            conflicts.append((entry, "was pruned, and a name is never used again"))
        elif first is None:
            admission.new.append(entry)
            others.append(entry)
        elif not _same(entry, first):
            conflicts.append((entry, f"differs from {first.path}, which has that name already"))
        elif first.path in channel.entries and first.path not in channel.names:
            if entry.sha256 == first.sha256:
                admission.new.append(entry)
            else:
                conflicts.append((entry, "was deleted by hand, and only its bytes can restore it"))
        elif own:
            admission.present.append(own)
        else:
            admission.shared.append((f"{entry.variant}/{first.file}", first))
    if conflicts:
        raise Error(
            listing("Nothing was published:", [f"{e.path} {why}" for e, why in conflicts]),
            "A published file never changes. Give the new wheel a new name: build or relabel it "
            f"with `--build-tag {_free_tag(conflicts[0][0], [*holders, *pruned_files])}`.",
        )
    if lacking := lacking_pjrt([*channel.listed(), *batch], batch):
        lines = [f"{plugin.path} needs {plugin.pjrt}" for plugin in lacking]
        raise Error(
            listing("Nothing was published: a PJRT wheel is neither here nor published:", lines),
            "Put the PJRT wheel for that platform in the same variant, or publish it first.",
        )
    return admission


def listing(heading: str, lines: list[str], shown: int = 20) -> str:
    rest = [f"and {len(lines) - shown} more"] if len(lines) > shown else []
    return "\n  ".join([heading, *lines[:shown], *rest])


def lacking_pjrt(available: Iterable[Entry], wheels: Iterable[Entry]) -> list[Entry]:
    """The plugins among `wheels` that could not be installed from their variant."""
    versions = defaultdict(set)
    for entry in available:
        if "pjrt" in entry.file.lower() and (name := entry.name):
            versions[entry.variant, canonicalize_name(name.project), name.system].add(name.version)

    def is_served(plugin: Entry) -> bool:
        assert plugin.name
        try:
            wanted = Requirement(str(plugin.pjrt))
        except InvalidRequirement:
            return False
        for system in (plugin.name.system, "any"):
            found = versions[plugin.variant, canonicalize_name(wanted.name), system]
            # Its own version nearly always fits, which saves trying thousands of nightlies.
            own = {plugin.name.version} & found
            if any(wanted.specifier.contains(v, prereleases=True) for v in chain(own, found)):
                return True
        return False

    return [wheel for wheel in wheels if wheel.pjrt and not is_served(wheel)]


def _same(one: Entry, other: Entry) -> bool:
    return one.sha256 == other.sha256 or (one.key is not None and one.key == other.key)


def _free_tag(entry: Entry, taken: list[str]) -> int:
    """A build tag above every one that this project and version have."""
    stem = re.escape("-".join(entry.file.lower().split("-")[:2]))
    tags = [re.match(rf"{stem}-(\d+)", file) for file in [*taken, entry.file.lower()]]
    return max((int(tag[1]) for tag in tags if tag), default=0) + 1
